// `services.get("mcp")`: the state of the MCP servers.

import { call, callSync } from "./bridge.ts";
import { listTools } from "./tools.ts";

export const mcp: Ork.Mcp = {
  servers: () => callSync("mcp.servers"),
  ready: (tools) => call("mcp.ready", { tools }),
  toolsSoFar: () => listTools([]),
  reconnect: (server) => call("mcp.reconnect", { server }),
  login: (server) => call("mcp.login", { server }),
  logout: (server) => call("mcp.logout", { server }),
};

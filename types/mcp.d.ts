// The MCP servers of the settings. Their tools are members of `tools`, like any other.

declare namespace Ork {
  interface Mcp {
    /** As they are now. It waits for none. */
    servers(): McpServer[];
    /** Waits until these tools are there, or else until every server has answered or failed. */
    ready(tools?: string[]): Promise<void>;
    /** `services.get("tools")`, without waiting for servers that are still connecting. */
    toolsSoFar(): ToolInfo[];
    reconnect(server: string): Promise<void>;
    /** These two work only under a line in which the user typed `login` or `logout`. */
    login(server: string): Promise<void>;
    logout(server: string): Promise<void>;
  }

  interface McpServer {
    name: string;
    transport: "stdio" | "http";
    state: "connecting" | "connected" | "failed" | "needs login";
    /** The revision in use. Empty until the server has answered. */
    protocol: string;
    error: string | null;
    /** What was left out, and why. */
    warnings: string[];
    tools: McpTool[];
    /** The names of its commands. */
    prompts: string[];
  }

  interface McpTool {
    /** What scripts, agents and rules call it. */
    name: string;
    /** What the server calls it. */
    ownName: string;
    description: string;
    access: Access;
    /** As the server gave it. */
    inputSchema: object | null;
  }
}

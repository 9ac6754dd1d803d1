/** How long the list waits for servers that are still connecting. */
const PATIENCE_MS = 2000;

async function servers(): Promise<Ork.McpServer[]> {
  const mcp = services.get("mcp");
  await new Promise<void>((resolve, reject) => {
    const timer = setTimeout(resolve, PATIENCE_MS);
    mcp
      .ready()
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
  return mcp.servers();
}

function problems({ name, error, warnings }: Ork.McpServer): string[] {
  return [...(error ? [error] : []), ...warnings.map((warning) => `${name}: ${warning}`)];
}

function toolRow({ name, ownName, access, description }: Ork.McpTool) {
  const tool = name === ownName ? name : `${name} (${ownName})`;
  return { tool, access, description: description.split("\n")[0] };
}

async function resourceTool(server: string, action: string): Promise<string> {
  const mcp = services.get("mcp");
  const ownName = `${server}_${action}`.toLowerCase();
  await mcp.ready([ownName]);
  const all = mcp.servers().flatMap((each) => each.tools);
  const tool = all.find((each) => each.ownName.toLowerCase() === ownName);
  if (!tool) throw new Error(`no connected server named ${server} has resources`);
  return tool.name;
}

type Resource = { uri?: string; uriTemplate?: string; name: string; description?: string };

defineCommand({
  name: "mcp",
  description: "Show the MCP servers, their tools and their errors",
  usage: "[<server>] | reconnect|login|logout|resources <server> | read <server> <uri>",
  async handler({ raw: [action = "list", name, uri] }, ctx) {
    if (name && (action === "reconnect" || action === "login" || action === "logout")) {
      await services.get("mcp")[action](name);
      return ctx.continue(action === "logout" ? `Signed out of ${name}.` : `${name} is connected.`);
    }
    if (name && action === "resources") {
      const listed = await tools.call<Record<string, Resource[]>>(await resourceTool(name, "list_resources"));
      const rows = Object.values(listed).flat();
      return ctx.table(
        rows.map((each) => ({ ...each, uri: each.uri ?? each.uriTemplate })),
        ["uri", "name", "description"],
      );
    }
    if (name && uri && action === "read") {
      const read = await tools.call<string | { text: string }>(await resourceTool(name, "read_resource"), {
        uri,
      });
      return ctx.continue(typeof read === "string" ? read : read.text);
    }
    if (name) return ctx.fail(`/mcp does not take "${ctx.command.text}"; /help mcp shows its usage`);
    const all = await servers();
    const one = all.find((server) => server.name.toLowerCase() === action.toLowerCase());
    if (one) {
      ctx.table(one.tools.map(toolRow));
      const prompts = one.prompts.map((prompt) => `/${prompt}`);
      return ctx.continue([...prompts, `${one.name}: ${one.state}`, ...problems(one)].join("\n"));
    }
    if (action !== "list") return ctx.fail(`there is no server ${action}; /help mcp shows the usage`);
    if (all.length === 0)
      return ctx.continue("No MCP server is on. Declare one under MCP:Servers in the settings.");
    ctx.table(
      all.map(({ name, state, transport, protocol, tools, prompts }) => ({
        server: name,
        state,
        transport,
        protocol,
        tools: tools.length,
        prompts: prompts.length,
      })),
    );
    return ctx.continue(all.flatMap(problems).join("\n"));
  },
});

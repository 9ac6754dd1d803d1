// Uses all that the conformance suite's server offers, and signs in when ork says to, as a user would.

const SERVER = "suite";
const MAX_LOGINS = 3;

type Call = { name: string; arguments: object };

function plannedCalls(all: Ork.McpTool[]): Call[] {
  const rich = all.find((tool) => tool.name === "json_schema_2020_12_tool");
  const inputs: Record<string, object> = {
    add_numbers: { a: 2, b: 3 },
    json_schema_echo: { schema: rich?.inputSchema },
    valid_tool: { region: "west" },
    suite_read_resource: { uri: "file:///path/to/file.txt" },
  };
  return all.filter((tool) => tool !== rich).map(({ name }) => ({ name, arguments: inputs[name] ?? {} }));
}

defineCommand({
  name: "exercise",
  description: "Use the conformance suite's server",
  async handler() {
    const mcp = services.get("mcp");
    const needsLogin = () => mcp.servers()[0]?.state === "needs login";
    const given: Call[] = JSON.parse(await services.get("fs").readText("calls.json"));
    await mcp.ready();
    for (let logins = 0; logins < MAX_LOGINS; logins++) {
      if (needsLogin()) await mcp.login(SERVER).catch(console.error);
      if (needsLogin()) continue;
      const calls = given.length > 0 ? given : plannedCalls(mcp.servers()[0]?.tools ?? []);
      for (const call of calls) await tools.call(call.name, call.arguments).then(console.log, console.error);
      if (!needsLogin()) return;
    }
  },
});

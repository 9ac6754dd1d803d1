defineCommand({
  name: "debug-tool-call",
  description: "Call a tool yourself, with no model",
  usage: "list | <tool> [json]",
  async handler(_args, ctx) {
    const [, name = "list", json] = ctx.command.text.match(/^(\S+)\s*([\s\S]*)$/) ?? [];
    if (name === "list")
      return ctx.table(
        services.get("tools").map((tool) => ({
          tool: tool.name,
          access: tool.access,
          description: tool.describe().description,
        })),
      );
    return ctx.continue(
      JSON.stringify(await tools.call(name, JSON.parse(json?.replace(/^'(.*)'$/s, "$1") || "{}")), null, 2),
    );
  },
});

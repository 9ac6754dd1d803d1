async function extraTools(): Promise<string> {
  const entries = (services.get("config").get("tools.extra") ?? "").split(/[\s,]+/).filter(Boolean);
  if (entries.length === 0) return "";
  const nameOf = (entry: string) => entry.replace(/:(read|write)$/i, "").toLowerCase();
  const mcp = services.get("mcp");
  await mcp.ready(entries.map(nameOf));
  const known = ["*", ...mcp.toolsSoFar().map(({ name }) => name.toLowerCase())];
  const shown = entries.map((entry) =>
    known.includes(nameOf(entry)) ? entry : `${entry} (no server has it)`,
  );
  return `Extra tools: ${shown.join(", ")}`;
}

defineCommand({
  name: "permissions",
  description: "Show, add or remove permission rules",
  usage: "[list] | add allow|deny <rule> [--save] | remove <rule> | clear",
  async handler(_args, ctx) {
    const permissions = services.get("permissions");
    const text = ctx.command.text.replace(/(^|\s)--save(?=\s|$)/, "").trim();
    const [, action, verdict, rest = ""] =
      text.match(/^(?:(add|remove|clear|list|show)\b\s*)?(?:(allow|deny)\s+)?([\s\S]*)$/) ?? [];
    const rule = rest.replace(/^(["'])(.*)\1$/s, "$2");
    if (action === "clear") permissions.clear();
    else if (action === "remove") {
      if (!rule) return ctx.fail("usage: /permissions remove <rule>");
      if (!permissions.remove(rule)) return ctx.fail(`there is no rule ${rule}`);
    } else if (verdict === "allow" || verdict === "deny") {
      if (text === ctx.command.text) permissions[verdict](rule);
      else permissions.save(verdict, rule);
    } else if (rule || action === "add")
      return ctx.fail("usage: /permissions add allow|deny <rule> [--save]");
    const lines = [`Mode: ${permissions.mode()}`, ...permissions.list(), await extraTools()];
    return ctx.continue(lines.filter(Boolean).join("\n"));
  },
});

const permissions = () => services.get("permissions");

function change(mode: string, ctx: Ork.CommandContext): Ork.CommandResult {
  if (mode !== "show") permissions().setMode(mode);
  return ctx.continue(`Mode: ${permissions().mode()}`);
}

defineCommand({
  name: "mode",
  description: "Show or set the permission mode",
  args: {
    mode: {
      type: "string",
      choices: ["show", "plan", "dontAsk", "default", "acceptEdits", "bypassPermissions"],
      default: "show",
    },
  },
  handler: ({ mode }, ctx) => change(mode, ctx),
});

defineCommand({
  name: "plan",
  aliases: ["p"],
  description: "Switch plan mode on or off",
  args: { state: { type: "string", choices: ["on", "off"] } },
  handler: ({ state }, ctx) =>
    change((state ? state === "on" : permissions().mode() !== "plan") ? "plan" : "default", ctx),
});

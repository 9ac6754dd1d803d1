import { showRows } from "../lib/tables.ts";

const config = () => services.get("config");

function report(key: string, note: string | null = null): string {
  return `${key} = ${config().get(key) ?? "(not set)"}\n${note ?? ""}`.trim();
}

async function edit(ctx: Ork.CommandContext): Promise<void> {
  const keys = config().keys();
  const listed = keys.map(({ name, description }) => {
    const value = config().get(name);
    return { value: name, description: value === null ? description : `= ${value}` };
  });
  const chosen = await ctx.prompt({ type: "select", message: "Which key? Enter leaves.", choices: listed });
  const key = keys.find(({ name }) => name === chosen);
  if (!key) return;
  const kinds = key.choices.length > 0 ? `: ${key.choices.join(", ")}` : "";
  const message = `${key.description}${kinds}.\nThe new value, or - to unset it:`;
  const value = (await ctx.prompt({ type: "text", message })).trim();
  ctx.writeLine(report(key.name, value ? config().set(key.name, value === "-" ? null : value) : null));
}

defineCommand({
  name: "config",
  description: "Edit, show or set the session keys. They are saved in .orkeon/config.json",
  args: {
    action: { type: "string", choices: ["edit", "list", "keys", "get", "set", "unset"] },
    key: { type: "string" },
    value: { type: "string[]" },
    session: { type: "boolean", description: "For this session only" },
  },
  async handler({ action: given, key, value, session }, ctx) {
    const action = given ?? "edit";
    if (action === "edit" && ctx.interactive) return await edit(ctx);
    if (action === "list" || action === "edit")
      return showRows(ctx, config().list(), "No key is set. /config keys lists them.");
    if (action === "keys")
      return ctx.table(
        config()
          .keys()
          .map(({ name, description, choices }) => ({ key: name, description, values: choices.join("|") })),
      );
    if (!key || (action === "set" && value.length === 0))
      return ctx.fail(`usage: /config ${action} <key>${action === "set" ? " <value>" : ""}`);
    if (action === "get") {
      const isKnown = config()
        .keys()
        .some(({ name }) => name.toLowerCase() === key.toLowerCase());
      return isKnown ? ctx.continue(report(key)) : ctx.fail(`unknown key ${key}; /config keys lists them`);
    }
    // The mode that one session starts in is its mode.
    if (session && action === "set" && key.toLowerCase() === "permissions.fallback") {
      services.get("permissions").setMode(value.join(" "));
      return ctx.continue(`Mode: ${services.get("permissions").mode()}`);
    }
    const note = config().set(key, action === "set" ? value.join(" ") : null, { session: session === true });
    return ctx.continue(report(key, note));
  },
});

import { showRows } from "../lib/tables.ts";

defineCommand({
  name: "config",
  description: "Show or set the session keys. They are saved in .orkeon/config.json",
  args: {
    action: { type: "string", choices: ["list", "keys", "get", "set", "unset"], default: "list" },
    key: { type: "string" },
    value: { type: "string[]" },
    session: { type: "boolean", description: "For this session only" },
  },
  handler({ action, key, value, session }, ctx) {
    const config = services.get("config");
    if (action === "list") return showRows(ctx, config.list(), "No key is set. /config keys lists them.");
    if (action === "keys")
      return ctx.table(
        config
          .keys()
          .map(({ name, description, choices }) => ({ key: name, description, values: choices.join("|") })),
      );
    if (!key || (action === "set" && value.length === 0))
      return ctx.fail(`usage: /config ${action} <key>${action === "set" ? " <value>" : ""}`);
    if (action === "get" && !config.keys().some(({ name }) => name.toLowerCase() === key.toLowerCase()))
      return ctx.fail(`unknown key ${key}; /config keys lists them`);
    const note =
      action === "get"
        ? null
        : config.set(key, action === "set" ? value.join(" ") : null, { session: session === true });
    return ctx.continue(`${key} = ${config.get(key) ?? "(not set)"}\n${note ?? ""}`.trim());
  },
});

import { showRows } from "../lib/tables.ts";

defineCommand({
  name: "hooks",
  description: "List the hooks, or add or remove a shell command as one",
  usage: "[list] | add pre-tool|post-tool|stop <command> | remove <n>",
  handler({ raw: [action = "list", second] }, ctx) {
    const hooks = services.get("hooks");
    const [, event, command] = ctx.command.text.match(/^add\s+(pre-tool|post-tool|stop)\s+([\s\S]+)$/) ?? [];
    if (event && command) hooks.add(event, command);
    else if (action === "remove") {
      if (!second) return ctx.fail("usage: /hooks remove <n>");
      if (!(Number(second) >= 1 && hooks.remove(Number(second) - 1)))
        return ctx.fail(`there is no hook ${second}`);
    } else if (action !== "list") return ctx.fail("usage: /hooks add pre-tool|post-tool|stop <command>");
    const { commands, scripts } = hooks.list();
    const rows = commands.map((hook, place) => ({
      n: place + 1,
      event: hook.event,
      tool: hook.tool ?? "*",
      runs: hook.command,
    }));
    showRows(
      ctx,
      [...rows, ...scripts.map(({ event, name }) => ({ event, runs: name }))],
      "No hooks. Add one with /hooks add, or with !ork new hook NAME.",
      ["n", "event", "tool", "runs"],
    );
  },
});

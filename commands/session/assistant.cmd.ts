import { parseRequest, showAnswer, startTurn } from "../lib/turns.ts";

const WAYS = [
  { value: "plan", label: "Keep planning", current: true },
  { value: "default", label: "Carry it out, asking before each change" },
  { value: "acceptEdits", label: "Carry it out, editing freely" },
];

/** The turn that carries a plan out also ends in `completed`, under the same request. */
let isCarryingOut = false;

defineAsyncCommand({
  name: "assistant",
  description: "Ask the assistant. Text that is no command comes here",
  usage: "[mode:] <text>",
  dispatch(_args, ctx) {
    const input = parseRequest(ctx.command.text);
    isCarryingOut = false;
    return input.prompt
      ? startTurn(ctx, { ...input, answersOnly: services.get("session").state("ask") !== null })
      : ctx.fail("usage: /assistant <text>");
  },
  async completed(result, ctx) {
    const failure = showAnswer(result, ctx);
    const permissions = services.get("permissions");
    const planned =
      result.success &&
      !isCarryingOut &&
      permissions.mode(parseRequest(ctx.command.text).permissionMode) === "plan";
    if (!planned || !ctx.interactive || permissions.mode("default") === "plan") return failure;
    const mode = await ctx.prompt({ type: "select", message: "What now?", choices: WAYS });
    if (!mode || mode === "plan") return;
    isCarryingOut = true;
    if (permissions.mode() === "plan") permissions.setMode(permissions.mode(mode as Ork.Mode));
    return startTurn(ctx, { prompt: "Carry out the plan.", permissionMode: mode as Ork.Mode });
  },
});

import { showAnswer, startTurn, toggle } from "../lib/turns.ts";

defineAsyncCommand({
  name: "ask",
  description: "Ask with no tools. Alone, switches that on or off for every request",
  usage: "[question]",
  dispatch(_args, ctx) {
    if (ctx.command.text) return startTurn(ctx, { prompt: ctx.command.text, answersOnly: true });
    return ctx.continue(
      toggle("ask") ? "The assistant now answers with no tools." : "The assistant has its tools again.",
    );
  },
  completed: showAnswer,
});

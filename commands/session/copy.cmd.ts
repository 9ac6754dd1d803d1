import { lastAnswer } from "../lib/turns.ts";

const OUTCOMES = {
  program: "Copied the last answer.",
  terminal: "Gave the last answer to the terminal's clipboard. If it is not there, /copy --print shows it.",
};

defineCommand({
  name: "copy",
  aliases: ["cp"],
  description: "Copy the last answer to the clipboard. Without a terminal, print it",
  args: { print: { type: "boolean", description: "Print it as plain text instead" } },
  async handler({ print }, ctx) {
    const answer = lastAnswer();
    if (!answer) return ctx.continue("There is no answer yet.");
    const way = print || !ctx.interactive ? null : await services.get("runtime").copy(answer);
    return ctx.continue(way ? OUTCOMES[way] : answer);
  },
});

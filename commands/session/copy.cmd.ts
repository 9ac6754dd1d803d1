import { lastAnswer } from "../lib/turns.ts";

defineCommand({
  name: "copy",
  aliases: ["cp"],
  description: "Print the last answer as plain text, to copy",
  handler: (_args, ctx) => ctx.continue(lastAnswer() ?? "There is no answer yet."),
});

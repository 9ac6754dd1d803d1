import { clip, transcript } from "../lib/compaction.ts";
import { lastAnswer } from "../lib/turns.ts";

const isOff = (model: string) => ["", "off"].includes(model.toLowerCase());

defineCommand({
  name: "advisor",
  description: "Choose a second model, or have it criticise the last answer",
  usage: "[review | off | <model>]",
  async handler({ raw: [word = "review", ...rest] }, ctx) {
    if (rest.length > 0) return ctx.fail("usage: /advisor [review | off | <model>]");
    const session = services.get("session");
    if (word.toLowerCase() !== "review") {
      session.setState("advisor", word);
      return ctx.continue(`The advisor is ${isOff(word) ? "the session's own model" : word}.`);
    }
    if (!lastAnswer()) return ctx.continue("There is no answer yet.");
    const system =
      "Criticise the assistant's last answer in this transcript. Give at most five points, weightiest first.";
    const text = clip(transcript(session.messages()), session.info().window * 2);
    const chosen = session.state("advisor") ?? services.get("config").get("advisor.model") ?? "off";
    ctx.writeBlock({
      kind: "markdown",
      text: await ctx.llm.complete(text, { system, llm: { model: isOff(chosen) ? undefined : chosen } }),
    });
  },
});

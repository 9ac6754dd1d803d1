import { clip, transcript } from "../lib/compaction.ts";
import { routed, speakIfWanted } from "../lib/turns.ts";

defineCommand({
  name: "summary",
  description: "Have the model recap the session. The history stays",
  async handler(_args, ctx) {
    const session = services.get("session");
    const text = clip(transcript(session.messages()), session.info().window * 2);
    if (!text) return ctx.continue("Nothing has happened yet.");
    const system = "Recap this coding session for its user: the goal, what was done, and what is left.";
    const recap = await ctx.llm.complete(text, { ...(await routed(text)), system });
    ctx.writeBlock({ kind: "markdown", text: recap });
    await speakIfWanted(recap);
  },
});

import { compact } from "../lib/compaction.ts";

defineCommand({
  name: "compact",
  description: "Replace the older history with a summary, or drop it",
  usage: "[what to keep] | --snip [turns]",
  async handler({ raw }, ctx) {
    if (raw[0] === "--snip") {
      if (!/^\d+$/.test(raw[1] ?? "3")) return ctx.fail("--snip takes the number of turns to keep");
      const { removed_count } = await tools.sessionSnip({ retain_count: Number(raw[1] ?? 3) });
      return ctx.continue(`Dropped ${removed_count} messages.`);
    }
    const { before, after } = await compact(ctx.llm, { focus: ctx.command.text });
    return ctx.continue(`Compacted from about ${before} to ${after} tokens.`);
  },
});

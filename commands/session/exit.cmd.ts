import { learnIfWanted } from "../lib/memory.ts";

defineCommand({
  name: "exit",
  aliases: ["quit", "q"],
  description: "Leave ork",
  async handler(_args, ctx) {
    await learnIfWanted(ctx.llm);
    return ctx.exit();
  },
});

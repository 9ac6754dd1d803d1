const TASK = "Write a JavaScript function that merges overlapping intervals. Give the code alone.";

defineCommand({
  name: "benchmark",
  aliases: ["bench"],
  description: "Time a small coding task on each model",
  args: {
    count: { type: "number", min: 1, max: 20, default: 3 },
    models: { type: "string[]", description: "Default: Llm:AvailableModels" },
  },
  async handler({ count, models }, ctx) {
    const { availableModels, model: current } = services.get("session").info();
    const rows = [];
    for (const model of models.length > 0 ? models : new Set([current, ...availableModels])) {
      const seconds = [];
      for (let run = 0; run < count; run++) {
        const started = performance.now();
        await ctx.llm.complete(TASK, { llm: { model } });
        seconds.push((performance.now() - started) / 1000);
      }
      seconds.sort((a, b) => a - b);
      rows.push({ model, runs: seconds.length, "median s": seconds[seconds.length >> 1]?.toFixed(2) });
    }
    ctx.table(rows);
  },
});

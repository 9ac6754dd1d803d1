const TASK: Ork.EvalCase = {
  name: "intervals",
  prompt: "Write a JavaScript function that merges overlapping intervals. Give the code alone.",
  check: ({ output }) => /\bfunction\b|=>/.test(output),
};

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
    const evaluation = services.get("eval");
    const { cases, totals } = await evaluation.run({
      cases: [TASK],
      runs: Math.ceil(count),
      models: [...new Set(models.length > 0 ? models : [current, ...availableModels])].filter(Boolean),
    });
    ctx.writeLine(evaluation.table(totals));
    const errors = cases.flatMap(({ profile, model = profile, trials }) =>
      trials.filter((trial) => trial.error).map((trial) => `${model}: ${trial.reason}`),
    );
    return errors.length > 0 ? ctx.fail([...new Set(errors)].join("\n")) : ctx.continue();
  },
});

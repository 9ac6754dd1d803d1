import { showRows } from "../lib/tables.ts";

function cells({
  calls,
  promptTokens,
  completionTokens,
  reasoningTokens,
  cacheHitTokens,
  cacheWriteTokens,
  cost,
  unpricedCalls,
}: Ork.Usage) {
  const counts = {
    in: promptTokens,
    out: completionTokens,
    reasoning: reasoningTokens,
    cacheRead: cacheHitTokens,
    cacheWrite: cacheWriteTokens,
  };
  const shown = Object.entries(counts).map(([name, count]) => [name, count ?? "n/a"]);
  // With unpriced calls, the sum is only a floor.
  return {
    calls,
    ...Object.fromEntries(shown),
    cost: cost === null ? "n/a" : `$${cost.toFixed(4)}${unpricedCalls > 0 ? "+" : ""}`,
  };
}

defineCommand({
  name: "usage",
  aliases: ["stats", "cost", "extra-usage"],
  description: "Show tokens and cost by model and command, or the tool calls",
  args: {
    view: { type: "string", choices: ["tokens", "tools"], default: "tokens" },
    filter: { type: "string", default: "" },
  },
  handler({ view, filter }, ctx) {
    if (view === "tools") {
      const calls = services
        .get("session")
        .messages()
        .flatMap((message) => message.toolCalls ?? []);
      const rows = calls.map((call) => ({
        tool: call.name,
        arguments: JSON.stringify(call.arguments).slice(0, 80),
      }));
      return showRows(
        ctx,
        rows.filter((row) => `${row.tool} ${row.arguments}`.includes(filter)),
        "No tool calls.",
      );
    }
    const report = services.get("usage").report();
    ctx.table([
      ...report.byModel.map((row) => ({ model: row.model, ...cells(row) })),
      { model: "total", ...cells(report) },
    ]);
    if (report.byCommand.length === 0) return;
    const { cacheHitTokens, promptTokens } = report;
    ctx.writeLine(
      `cacheRatio ${cacheHitTokens === null || !promptTokens ? "n/a" : (cacheHitTokens / promptTokens).toFixed(2)}\n`,
    );
    showRows(
      ctx,
      report.byCommand.map((row) => ({ command: `${row.name} ${row.ticket ?? ""}`, ...cells(row) })),
      "No command has called a model.",
    );
  },
});

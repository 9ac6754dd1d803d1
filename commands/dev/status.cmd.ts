import { orderFaults } from "./lib/order.ts";
import { mismatches, plannedFeatures, standingsOf, ticksOf } from "./lib/progress.ts";
import { findWork } from "./lib/project.ts";
import { openRuns, unfinished } from "./lib/run-state.ts";

defineCommand({
  name: "dev-status",
  description: "Show each plan's batches, ticks and verdicts, and where they disagree",
  args: { code: { type: "string" } },
  async handler({ code }, ctx) {
    const work = await findWork();
    const features = await plannedFeatures(work, code);
    if (features.length === 0)
      return ctx.continue(`There is no plan in ${work}/. /dev-spec and /dev-plan make one.`);
    for (const feature of features) {
      const batches = await standingsOf(feature);
      const run = (await openRuns()).get(feature.code);
      ctx.writeLine(`${feature.code}${run ? `, with a run open on ${run.branch}` : ""}`);
      ctx.table(
        batches.map((batch) => ({
          batch: batch.id,
          name: batch.name,
          state: batch.state,
          ticks: ticksOf(batch),
          verdict: batch.verdict ?? "-",
        })),
      );
      for (const [id, said] of await unfinished(feature.code)) ctx.writeLine(`${id}: ${said}`);
      const ofBatches = batches.flatMap((batch) =>
        mismatches(batch, batches).map((each) => `${batch.id}: ${each}`),
      );
      for (const each of [...orderFaults(batches), ...ofBatches]) ctx.writeLine(`Mismatch: ${each}`);
    }
  },
});

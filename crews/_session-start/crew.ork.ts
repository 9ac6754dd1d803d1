// The default start script: names the dev runs that are open. The REPL runs it only when there is one.

import { firstOpenStep, standingsOf } from "../../commands/dev/lib/progress.ts";
import { featureOf, findWork } from "../../commands/dev/lib/project.ts";
import { openRuns, unfinished } from "../../commands/dev/lib/run-state.ts";

for (const [code, { branch }] of await openRuns()) {
  const feature = featureOf(await findWork(), code);
  const begun = await unfinished(code);
  const open = (await standingsOf(feature)).filter(({ state }) => state !== "done");
  const left = open.map((batch) =>
    begun.has(batch.id)
      ? `${batch.id} is at ${firstOpenStep(batch) ?? "its audit"}`
      : `${batch.id} has not begun`,
  );
  console.log(
    `Unfinished: ${code} on ${branch}: ${left.join(", ") || "its batches are done, but it is not closed"}. ` +
      `/dev-batches ${code} goes on.`,
  );
}

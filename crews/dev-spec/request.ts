// Gathers what a spec starts from: the request, and what a bug or a slow command does today.

import { granted } from "../../commands/dev/lib/grants.ts";
import { githubRepository, run } from "../../commands/dev/lib/programs.ts";
import { read, WORKSPACE } from "../../commands/dev/lib/project.ts";
import type { Kind } from "../../commands/dev/lib/spec.ts";
import { clip } from "../../commands/lib/compaction.ts";

async function readIssue(number: number): Promise<string> {
  const repository = await githubRepository(WORKSPACE);
  if (!repository)
    throw new Error(`origin is not on GitHub, so #${number} cannot be read; give the text or a file`);
  const { items } = await granted(["github action=list_issues"], () =>
    tools.github({ action: "list_issues", ...repository, max_results: 1000 }),
  );
  const issue = items.find((each) => each.number === number);
  if (!issue) throw new Error(`#${number} is not among the open issues; give the text or a file`);
  return `${issue.title}\n\n${issue.body}`;
}

export async function readRequest(given: string): Promise<string> {
  if (/^#\d+$/.test(given)) return await readIssue(Number(given.slice(1)));
  if (!/\.md$/i.test(given) || given.length > 250) return given;
  const text = await read(given);
  if (text === null && !/\s/.test(given)) throw new Error(`there is no file ${given}`);
  return text ?? given;
}

/** A bug must be seen to fail, and a speed-up starts from a measurement. */
export async function reproduce(kind: Kind | null, command?: string): Promise<string | null> {
  if (!command) {
    if (kind === "bug") throw new Error('a bug must fail first: give --run "the command that shows it"');
    if (kind === "perf") throw new Error('a speed-up is measured first: give --run "the slow command"');
    return null;
  }
  const started = Date.now();
  const { passed, isBroken, output } = await run(WORKSPACE, command);
  const end = `It ${passed ? "passed" : "failed"} in ${Date.now() - started} ms.`;
  const record = `$ ${command}\n${clip(output, 20_000)}\n\n${end}\n`;
  if (isBroken) throw new Error(`the command did not run to its end:\n${record}`);
  if (kind === "bug" && passed) throw new Error(`\`${command}\` passes, so it does not show the bug`);
  if (kind === "perf" && !passed)
    throw new Error(`the command fails, so there is nothing to measure:\n${record}`);
  return record;
}

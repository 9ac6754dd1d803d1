// Follows the verification skills. Code runs their commands, and a model judges the output.

import { table } from "../../commands/dev/lib/markdown.ts";
import { type Ran, run, runAsked } from "../../commands/dev/lib/programs.ts";
import { messageOf, requireWritable, savedPack, WORKSPACE } from "../../commands/dev/lib/project.ts";
import { consult, ledCrew } from "../../commands/dev/lib/roles.ts";
import { list, oneOf, record, text } from "../../commands/dev/lib/shape.ts";
import { commandsOf, findVerifiers } from "../../commands/dev/lib/verifiers.ts";
import { shown } from "../dev-batches/job.ts";

const VERIFIER = {
  name: "verifier",
  instructions: `The skill's commands have been run. For each thing that it expects, say whether the output
and the files show it. Say SKIPPED of what you cannot see. Fix nothing.`,
  answer: record({
    checks: list(record({ check: text(), result: oneOf(["PASS", "FAIL", "SKIPPED"]), evidence: text() }), 1),
  }),
};

/** A model wrote the skill, so the gate asks about each command that is not one of the pack's. */
async function runCheck(command: string): Promise<Ran> {
  const isKnown = Object.values((await savedPack())?.commands ?? {}).includes(command);
  return await (isKnown ? run : runAsked)(WORKSPACE, command).catch((error) => {
    if (!(error instanceof PermissionDeniedError)) throw error;
    return { command, passed: false, isBroken: true, stdout: "", output: messageOf(error) };
  });
}

async function verify({ zone }: { zone?: string | null }): Promise<string> {
  const all = await findVerifiers();
  if (all.length === 0) throw new Error("there is no verification skill; /init-verifiers writes them");
  const chosen = all.filter((each) => !zone || each.zone.toLowerCase() === zone.toLowerCase());
  if (chosen.length === 0)
    throw new Error(`no zone is named ${zone}; there are ${all.map((each) => each.zone).join(", ")}`);
  requireWritable("/verify runs builds, so it");
  const rows: string[][] = [];
  for (const { zone, text } of chosen) {
    const skill = await text();
    const runs: Ran[] = [];
    for (const command of commandsOf(skill)) runs.push(await runCheck(command));
    const { checks } = await consult(VERIFIER, [skill, ...runs.map(shown)].join("\n\n"));
    rows.push(
      ...runs.map((ran) => [
        zone,
        ran.command,
        ran.passed ? "PASS" : "FAIL",
        ran.passed ? "exit code 0" : ran.output.slice(-300),
      ]),
      ...checks.map(({ check, result, evidence }) => [zone, check, result, evidence]),
    );
  }
  const report = table(["Zone", "Check", "Result", "Evidence"], rows);
  const results = rows.map(([, , result]) => result);
  if (results.includes("FAIL") || !results.includes("PASS")) throw new Error(`FAIL\n\n${report}`);
  return `PASS\n\n${report}`;
}

export const crew = ledCrew("verify", verify);

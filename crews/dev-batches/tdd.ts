// Works through a sheet's steps. A role's word counts for nothing: code runs the test, and ticks the box.

import { greenFaults, ioInLoops, missingTests, redFaults } from "../../commands/dev/lib/checks.ts";
import { bullets } from "../../commands/dev/lib/markdown.ts";
import { isTestFile } from "../../commands/dev/lib/pack.ts";
import { isUnder } from "../../commands/dev/lib/paths.ts";
import { commitOf, type Ran, tryGit } from "../../commands/dev/lib/programs.ts";
import { BOXES, type Box, nextSteps, type Step, withOpenBoxes } from "../../commands/dev/lib/sheet.ts";
import { kindOf } from "../../commands/dev/lib/spec.ts";
import type { Gap } from "../../commands/dev/lib/verdict.ts";
import { type Job, shown } from "./job.ts";
import { perform } from "./powers.ts";
import { IMPLEMENTER, TEST_AUTHOR } from "./roles.ts";

const ATTEMPTS = 3;

/** A role works, the tests are run, and `faults` judges. What is wrong goes back to the role. */
async function phase<Answer>(
  job: Job,
  { name, steps, tests }: { name: string; steps: Step[]; tests: string[] },
  work: (task: string) => Promise<Answer>,
  faults: (ran: Ran, answer: Answer) => Promise<string[]>,
): Promise<void> {
  const numbers = steps.map((step) => step.number).join("+");
  const title = `step ${numbers} ${name}`;
  const own = steps.map((step) => step.text).join("");
  const task = `${await job.background()}\nYour task is ${job.id} ${title}:\n\n${own}`;
  await job.ledger.begin(title);
  let feedback = "";
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    job.say(attempt === 1 ? title : `${title}, attempt ${attempt}`);
    const answer = await work(feedback ? `${task}\nYour last attempt was refused:\n${feedback}` : task);
    const ran = await job.test(`step-${numbers}-${name.toLowerCase()}`, tests);
    await job.ledger.requireNoStrangers(`during ${title}`);
    const found = await faults(ran, answer);
    if (found.length === 0) return;
    feedback = `${bullets(found)}\n${shown(ran)}`;
  }
  throw new Error(`${title} failed ${ATTEMPTS} times:\n${feedback}`);
}

/** Of the steps that have had their RED, and of `current`. */
async function lostTests(job: Job, current?: Step): Promise<string[]> {
  const { steps, tests } = await job.sheet();
  const written = steps.filter((step) => !step.open.includes("RED") || step.number === current?.number);
  return missingTests(job.pack, written, await job.textOf(tests));
}

function mark(job: Job, steps: Step[], open: readonly Box[]): Promise<void> {
  const numbers = steps.map((step) => step.number);
  return job.editSheet((text) => withOpenBoxes(text, numbers, open));
}

async function red(job: Job, step: Step, tests: string[]): Promise<void> {
  const isCorrection = step.gaps.length > 0;
  const kind = kindOf(await job.brief());
  const mustFail = !isCorrection && kind !== "refactor" && kind !== "perf";
  await phase(
    job,
    { name: "RED", steps: [step], tests },
    (task) => perform(job, TEST_AUTHOR, task, { side: "tests", named: step.stubs }),
    async (ran) => {
      const changed = job.ledger.changedInPhase();
      // A correction may need no new test. The next audit judges that.
      const isSpared = isCorrection && changed.length === 0;
      const own = isSpared ? [] : redFaults(job.pack, step.stubs, { changed, ran }, mustFail);
      return [...own, ...(await lostTests(job, step))];
    },
  );
}

async function costFaults(job: Job, declared: { call: string; in_loop: boolean }[]): Promise<string[]> {
  if ((await job.sheet()).design["PERF-01"] === "waived") return [];
  const { receivers, roots } = job.pack.accessCost;
  const found = declared.filter((each) => each.in_loop).map((each) => each.call);
  const isMeasured = (path: string) =>
    receivers.length > 0 &&
    !isTestFile(job.pack, path) &&
    (roots.length === 0 || roots.some((root) => isUnder(path, root)));
  for (const path of job.ledger.paths.filter(isMeasured)) {
    const before = (await tryGit(job.root, "show", `${job.ledger.saved.base}:${path}`)).stdout;
    const lines = ioInLoops(before.replaceAll("\r\n", "\n"), await job.textOf([path]), receivers);
    found.push(...lines.map((line) => `${path}:${line}`));
  }
  return found.map((place) => `COST: I/O inside a loop: ${place}`);
}

async function green(job: Job, steps: Step[], tests: string[]): Promise<void> {
  const { production } = await job.sheet();
  // A commit since the batch began may be the user's own mending.
  const hasMoved = (await commitOf(job.root, "HEAD")) !== job.ledger.saved.base;
  const mustChange = !hasMoved && steps.every((step) => step.gaps.length === 0);
  await phase(
    job,
    { name: "GREEN", steps, tests },
    (task) => perform(job, IMPLEMENTER, task, { side: "production", named: production }),
    async (ran, { io_calls }) => [
      ...greenFaults(job.pack, { changed: job.ledger.changedInPhase(), ran }, mustChange),
      ...(await lostTests(job)),
      ...(await costFaults(job, io_calls)),
    ],
  );
}

/** After a break, the user may have discarded work that the sheet has ticked. */
export async function reopenLostSteps(job: Job): Promise<void> {
  const { steps, tests } = await job.sheet();
  const source = await job.textOf(tests);
  const isLost = (step: Step) =>
    !step.open.includes("RED") && missingTests(job.pack, [step], source).length > 0;
  if (steps.some(isLost)) await mark(job, steps.filter(isLost), BOXES);
}

/** Likewise the code alone, as `git stash` takes it and leaves a new test file. */
export async function reopenFailingSteps(job: Job): Promise<void> {
  for (const step of (await job.sheet()).steps) {
    if (step.open.length > 0 || step.tests.length === 0) continue;
    const ran = await job.test(`step-${step.number}-resumed`, step.tests);
    if (!ran.passed) await mark(job, [step], ["GREEN", "COST"]);
  }
}

function needsTestAuthor({ gaps }: Step, tests: string[]): boolean {
  const isAboutTests = ({ axis, evidence }: Gap) =>
    axis === "Test" || axis === "Correctness" || tests.some((path) => evidence.includes(path));
  return gaps.length === 0 || gaps.some(isAboutTests);
}

export async function workThroughSteps(job: Job): Promise<void> {
  for (;;) {
    const sheet = await job.sheet();
    const steps = nextSteps(sheet.steps);
    const [first] = steps;
    if (!first) return;
    // A correction has no test file of its own, so all that are written must pass.
    const written = sheet.steps.filter(({ open }) => !open.includes("RED")).flatMap((step) => step.tests);
    const tests = first.gaps.length > 0 ? written : first.tests;
    for (const step of steps.filter(({ open }) => open.includes("RED"))) {
      if (needsTestAuthor(step, tests)) await red(job, step, tests);
      await mark(job, [step], ["GREEN", "COST"]);
    }
    await green(job, steps, tests);
    await mark(job, steps, []);
  }
}

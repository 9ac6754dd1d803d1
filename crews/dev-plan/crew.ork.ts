// From a spec to a plan and one sheet for each batch.

import { batchId, DRAFT, type Draft, draftFaults } from "../../commands/dev/lib/draft.ts";
import { bullets } from "../../commands/dev/lib/markdown.ts";
import { type Pack, requireRunnable } from "../../commands/dev/lib/pack.ts";
import { renderPlan } from "../../commands/dev/lib/plan.ts";
import {
  type Feature,
  featuresWith,
  findWork,
  openProject,
  pickFeature,
  read,
  readBrief,
  requireWritable,
  WORKSPACE,
  write,
  writeJson,
} from "../../commands/dev/lib/project.ts";
import { isBlocking, QUESTION, questionsOf, stillOpen } from "../../commands/dev/lib/questions.ts";
import { consult, ledCrew } from "../../commands/dev/lib/roles.ts";
import { unfinished } from "../../commands/dev/lib/run-state.ts";
import { list, record } from "../../commands/dev/lib/shape.ts";
import { renderSheet } from "../../commands/dev/lib/sheet.ts";
import { idsOf } from "../../commands/dev/lib/spec.ts";
import { findFiles } from "../../commands/lib/files.ts";

const PLANNER = {
  name: "planner",
  instructions: `Read the code that the work touches, then cut the work into as few batches as it needs.
Cut by behaviour, not by layer: each batch leaves the suite passing, and is worth a commit. A batch has up
to five steps. A step is tests in one file that fail until its production files are written. Give each id a
test and a code element that owns it. For each batch, apply or waive every design rule, with a reason.
Batches that share no file can run at once.`,
  answer: DRAFT,
  steps: 40,
};

const PLAN_REVIEWER = {
  name: "plan reviewer",
  instructions: `Check the plan against the spec and the code: a rule that no test really covers, a missing
dependency, code that exists already, a test that would pass before its step. Blocking means that the plan
cannot be carried out. Give evidence for each finding. No findings is a good answer.`,
  answer: record({ questions: list(QUESTION, 0, 12) }),
  steps: 16,
};

async function chooseFeature(work: string, given?: string | null): Promise<Feature> {
  const all = await featuresWith(work, "{SPEC,CHANGE}-*.md");
  const planned = (await featuresWith(work, "*-PLAN.md")).map(({ code }) => code);
  const waiting = all.length === 1 ? all : all.filter(({ code }) => !planned.includes(code));
  const chosen = given ? pickFeature(all, given) : waiting.length === 1 && waiting[0];
  if (chosen) return chosen;
  if (given || all.length === 0)
    throw new Error(`there is no spec${given ? ` for ${given}` : ""} in ${work}/; /dev-spec writes one`);
  throw new Error(`name the feature: ${all.map(({ code }) => code).join(", ")}`);
}

async function inventory({ sources, tests, testFiles, designRules }: Pack): Promise<string> {
  const pattern = sources.includes(".") ? "**" : `{${[...sources, ...tests].join(",")}}/**`;
  const { paths, truncated } = await tools.glob({ pattern, max_results: 400 });
  const files = paths.map((path) => path.slice(WORKSPACE.length + 1));
  return [
    `Production code is under: ${sources.join(", ")}`,
    `Test files are: ${[...tests.map((each) => `${each}/`), ...testFiles].join(", ")}`,
    `The files${truncated ? ", in part" : ""}:\n${bullets(files)}`,
    `The design rules:\n${bullets(Object.entries(designRules).map(([id, rule]) => `${id}: ${rule}`))}`,
  ].join("\n\n");
}

/** The old sheets and verdicts must not be taken for the new plan's, and may hold a person's edits. */
async function setAside({ folder, code }: Feature): Promise<void> {
  const to = `${folder}/replaced-${Date.now()}`;
  await tools.createDirectory({ path: to });
  for (const path of await findFiles(folder, `{${code.toUpperCase()}-{PLAN,VERIFY}*.md,plan.json}`))
    await tools.moveFile({ path, destination: `${to}/${path.replace(/.*\//, "")}` });
  console.log(`The old plan is in ${to}/.`);
}

async function plan(input: { code?: string | null; replace?: boolean | null }): Promise<string> {
  const feature = await chooseFeature(await findWork(), input.code);
  const { code } = feature;
  requireWritable("/dev-plan");
  const brief = await readBrief(feature);
  const ids = idsOf(brief?.text ?? "");
  if (!brief || ids.length === 0)
    throw new Error(`the spec of ${code} has no rule (### BR-01 — name) to plan for`);
  const [blocking] = questionsOf(brief.text).open.filter(isBlocking);
  if (blocking)
    throw new Error(`${brief.path} has an open Blocking question; fill in its Answer: ${blocking.question}`);
  const old = await read(feature.plan);
  if (old !== null && !input.replace)
    throw new Error(`${feature.plan} is there already; --replace replaces it`);
  const [begun] = (await unfinished(code)).keys();
  if (begun) throw new Error(`${begun} is under way; finish it, or delete .orkeon/dev/${code} to give it up`);
  const { pack, work, savePack } = await openProject();
  requireRunnable(pack);

  console.log(`Planning ${code}`);
  const before =
    old === null ? "" : `\n\nThis plan is being replaced. Heed its questions and answers:\n${old}`;
  const faults = (draft: Draft) => draftFaults(draft, ids, pack, work);
  const draft = await consult({ ...PLANNER, faults }, `${brief.text}\n${await inventory(pack)}${before}`);
  console.log("Reviewing it");
  const review = await consult(PLAN_REVIEWER, `${brief.text}\nThe plan:\n${JSON.stringify(draft)}`);
  const questions = stillOpen([...draft.questions, ...review.questions], questionsOf(old ?? "").decided);

  await savePack();
  if (old !== null) await setAside(feature);
  for (const [at, batch] of draft.batches.entries())
    await write(feature.sheet(batchId(at)), renderSheet(code, batchId(at), batch, pack));
  await writeJson(feature.planJson, draft);
  // Last, so that a plan is never there without its sheets.
  await write(feature.plan, renderPlan(code, draft, ids, questions));
  const stops = questions.filter(isBlocking).map(({ question }) => question);
  if (stops.length > 0)
    throw new Error(
      `BLOCKED: answer these in ${feature.plan}, then run /dev-plan ${code} --replace:\n${bullets(stops)}`,
    );
  const names = draft.batches.map(({ name }, at) => `${batchId(at)}: ${name}`);
  return `Wrote ${feature.plan}:\n\n${bullets(names)}\n\nNext: /dev-batches ${code}`;
}

export const crew = ledCrew("dev-plan", plan);

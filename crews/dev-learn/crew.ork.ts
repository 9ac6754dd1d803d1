// Learns from the audits. It proposes lines for the project's guides, and changes none of them.

import {
  batchCount,
  borneOut,
  MIN_BATCHES,
  MOTIFS,
  type Proposal,
  patchFor,
  renderProposals,
  type Seen,
} from "../../commands/dev/lib/lessons.ts";
import { table, today, unique } from "../../commands/dev/lib/markdown.ts";
import {
  findWork,
  read,
  readJson,
  requireWritable,
  write,
  writeJson,
} from "../../commands/dev/lib/project.ts";
import { consult, ledCrew } from "../../commands/dev/lib/roles.ts";
import { AXES, axisOf, verdictsOf } from "../../commands/dev/lib/verdict.ts";
import { findFiles, readIfThere } from "../../commands/lib/files.ts";

const STATE_FILE = ".orkeon/dev-learn-state.json";

const COACH = {
  name: "coach",
  instructions: `Group these gaps from audits into motifs: one cause that shows in at least ${MIN_BATCHES}
batches. For each, choose the one file that guides work in this project, such as AGENTS.md or a skill, and
write the few lines that would have prevented it. Read that file first, and repeat nothing that it says. No
motifs is a good answer.`,
  answer: MOTIFS,
};

interface State {
  /** The gaps of the proposals that were accepted or refused. */
  treated: string[];
  pending: Proposal[];
  /** How many proposals there have been, so that no id is used twice. */
  count: number;
}

interface Input {
  axis: string | null;
  list: boolean | null;
  accept: string[];
  refuse: string[];
}

async function allGaps(work: string): Promise<Seen[]> {
  const ofFile = async (path: string) => {
    const batch = path.replace(/.*\/([^/]+)\/[^/]*-(F\d+)\.md$/, "$1/$2");
    const gaps = verdictsOf((await read(path)) ?? "").flatMap((verdict) => verdict.gaps);
    return gaps.map((gap, at) => ({ ...gap, id: `${batch}#${at + 1}` }));
  };
  return (await Promise.all((await findFiles(work, "*/*-VERIFY-F*.md")).sort().map(ofFile))).flat();
}

function listed(gaps: Seen[]): string {
  return table(
    ["Id", "Axis", "Gap", "Fix"],
    gaps.map(({ id, axis, gap, fix }) => [id, axis, gap, fix]),
  );
}

async function settle(state: State, accept: string[], refuse: string[]): Promise<string> {
  const find = (words: string[]) =>
    unique(words.flatMap((word) => word.toUpperCase().split(",")).filter(Boolean)).map((id) => {
      const found = state.pending.find((each) => each.id === id);
      if (!found)
        throw new Error(
          `no proposal ${id} is waiting; ` +
            `there are: ${state.pending.map((each) => each.id).join(", ") || "none"}`,
        );
      return found;
    });
  const accepted = find(accept);
  const settled = [...accepted, ...find(refuse)];
  let patch = "";
  for (const [owner, own] of Map.groupBy(accepted, (each) => each.owner))
    patch += patchFor(
      owner,
      await readIfThere(owner),
      own.flatMap((each) => each.lines),
    );
  state.treated.push(...settled.flatMap((each) => each.gaps));
  await writeJson(STATE_FILE, { ...state, pending: state.pending.filter((each) => !settled.includes(each)) });
  return patch
    ? `Nothing is changed until you apply this:\n\n\`\`\`diff\n${patch}\`\`\``
    : "Refused. Those gaps will not come up again.";
}

async function learn({ axis: word, list, accept = [], refuse = [] }: Partial<Input>): Promise<string> {
  const axis = axisOf(word ?? "");
  if (word && !axis) throw new Error(`no axis is named ${word}; they are ${AXES.join(", ")}`);
  if (!list) requireWritable("/dev-learn");
  const state: State = { treated: [], pending: [], count: 0, ...(await readJson<State>(STATE_FILE)) };
  if (!list && accept.length + refuse.length > 0) return await settle(state, accept, refuse);
  const work = await findWork();
  const gaps = (await allGaps(work)).filter(
    (gap) => !state.treated.includes(gap.id) && (!axis || gap.axis === axis),
  );
  if (list) return gaps.length > 0 ? listed(gaps) : "No gap is untreated.";
  const proposals: Proposal[] = [];
  for (const [axis, own] of Map.groupBy(gaps, (gap) => gap.axis)) {
    if (batchCount(own.map((gap) => gap.id)) < MIN_BATCHES) continue;
    const { motifs } = await consult(COACH, listed(own));
    proposals.push(...borneOut(motifs, own).map((motif) => ({ id: `P${++state.count}`, axis, ...motif })));
  }
  if (proposals.length === 0)
    return `No gap has come back in ${MIN_BATCHES} batches, so there is nothing to propose.`;
  const pending = [
    ...state.pending.filter((old) => !proposals.some((each) => each.axis === old.axis)),
    ...proposals,
  ];
  const folder = `${work}/learn-${today()}`;
  await write(`${folder}/PROPOSALS.md`, renderProposals(pending));
  await writeJson(`${folder}/proposals.json`, pending);
  await writeJson(STATE_FILE, { ...state, pending });
  const next = `Next: /dev-learn --accept ${proposals[0]?.id}, or --refuse.`;
  return `${renderProposals(proposals)}\nThey are in ${folder}/. ${next}`;
}

export const crew = ledCrew("dev-learn", learn);

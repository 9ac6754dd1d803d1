// From a request to a spec or a change brief, with its questions asked and a second reading.

import type { SpecInput } from "../../commands/dev/lib/lines.ts";
import { PACK_FILE } from "../../commands/dev/lib/pack.ts";
import {
  featureOf,
  findWork,
  openProject,
  read,
  readBrief,
  requireWritable,
  write,
  writeRecord,
} from "../../commands/dev/lib/project.ts";
import { decisionTable, isBlocking, questionsOf, stillOpen } from "../../commands/dev/lib/questions.ts";
import { consult, ledCrew } from "../../commands/dev/lib/roles.ts";
import { type Discussion, kindOf, renderChange, renderSpec } from "../../commands/dev/lib/spec.ts";
import { readRequest, reproduce } from "./request.ts";
import { ANALYST, changeAnalyst, SPEC_REVIEWER } from "./roles.ts";

const asked = new Set<string>();

/** One by one. With nobody there, or no answer, a question stays open. Says whether any was answered. */
async function ask(talk: Discussion): Promise<boolean> {
  const before = talk.decided.length;
  for (const { severity, question } of stillOpen(talk.open, talk.decided)) {
    if (asked.has(question)) continue;
    asked.add(question);
    const prompt = `${severity}: ${question} (Enter leaves it open)`;
    const { response, was_default } = await tools.humanInput({ prompt, default_value: "" });
    if (was_default) break;
    if (response.trim()) talk.decided.push({ question, answer: response });
  }
  talk.open = stillOpen(talk.open, talk.decided);
  return talk.decided.length > before;
}

async function specify({ code = "", run, ...input }: Partial<SpecInput>): Promise<string> {
  requireWritable("/dev-spec");
  const feature = featureOf(await findWork(), code);
  const old = await readBrief(feature);
  const request = await readRequest(input.request ?? "");
  if (!old && !request) throw new Error(`say what is wanted: /dev-spec ${code} <text, file.md or #issue>`);
  const kind = input.kind ?? (old && (kindOf(old.text) ?? (old.path === feature.change ? "refactor" : null)));
  const path = kind ? feature.change : feature.spec;
  if (old && old.path !== path) throw new Error(`${old.path} is there already; choose another code`);
  const repro = old && !run ? await read(feature.repro) : await reproduce(kind, run);

  const talk = questionsOf(old?.text ?? "");
  let text = old?.text ?? "";
  /** Gives a way to write the draft out with the questions as they then stand. */
  const draft = async (): Promise<() => string> => {
    const task = [
      request && `The request:\n${request}`,
      repro && `What running it gave:\n${repro}`,
      text && `Revise this document. Keep its rules in their order, and add new ones last:\n${text}`,
      talk.decided.length > 0 && `The user has decided:\n${decisionTable(talk.decided)}`,
    ]
      .filter(Boolean)
      .join("\n\n");
    if (kind) {
      const change = await consult(changeAnalyst(kind), task);
      talk.open = stillOpen([...talk.open, ...change.questions], talk.decided);
      return () => renderChange(code, kind, change, talk);
    }
    const spec = await consult(ANALYST, task);
    talk.open = stillOpen([...talk.open, ...spec.questions], talk.decided);
    return () => renderSpec(code, spec, talk);
  };

  console.log(`Drafting ${path}`);
  // What was open is raised again by the analyst, if the revision does not settle it.
  if (request) talk.open = [];
  let render = await draft();
  if (repro) await writeRecord(feature.repro, repro);
  if (old) await tools.fileWrite({ path, content: old.text, create_backup: true });
  const save = () => {
    text = render();
    return write(path, text);
  };
  const discuss = async () => {
    await save();
    if (!(await ask(talk))) return;
    await save();
    render = await draft();
    await save();
  };
  await discuss();

  console.log("Reviewing it");
  const { questions } = await consult(SPEC_REVIEWER, `The request:\n${request}\n\nThe document:\n${text}`);
  talk.open = stillOpen([...talk.open, ...questions], talk.decided);
  await discuss();

  // A spec needs no pack, so a project with no manifest hears of that from /dev-plan.
  if ((await read(PACK_FILE)) === null) await (await openProject().catch(() => null))?.savePack();
  const blocking = talk.open.filter(isBlocking).map(({ question }) => `\n- ${question}`);
  if (blocking.length > 0)
    throw new Error(
      `BLOCKED: ${path} has open Blocking questions. ` +
        `Fill in their Answer, or run /dev-spec ${code} in the REPL:${blocking.join("")}`,
    );
  const left = talk.open.length > 0 ? ` Open questions: ${talk.open.length}.` : "";
  return `Wrote ${path}.${left} Next: /dev-plan ${code}`;
}

export const crew = ledCrew("dev-spec", specify);

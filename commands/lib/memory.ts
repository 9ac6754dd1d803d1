// The shared memory: Markdown files in the project. The model only proposes; the user admits.

import { clip, transcript } from "./compaction.ts";
import { findFiles, frontMatter, readIfThere, readOrWarn, stem } from "./files.ts";
import { turnStarts } from "./turns.ts";

export const TYPES = ["decision", "code-structure", "method", "mistake"];
export const LOOKS_SECRET =
  /-----BEGIN [A-Z ]*PRIVATE KEY|\[masked:secret:[a-z]|\b(sk-|gh[pousr]_|xox[abp]-|AKIA)[\w-]{16,}/;

const MAX_CHARS = 2000;

export interface Entry {
  id: string;
  path: string;
  type: string;
  title: string;
  topic: string;
  body: string;
  text: string;
}

export function memoryFolder(): string {
  return services.get("config").get("memory.dir") ?? ".orkeon/memory";
}

export async function entries(part: "candidates" | "entries"): Promise<Entry[]> {
  const read = async (path: string): Promise<Entry[]> => {
    const text = (await readOrWarn(path)) ?? "";
    const { fields, body } = frontMatter(text);
    const { title, type = "", topic = "", status } = fields;
    return title && status !== "superseded"
      ? [{ id: stem(path), path, type: TYPES.includes(type) ? type : "method", title, topic, body, text }]
      : [];
  };
  return (await Promise.all((await findFiles(`${memoryFolder()}/${part}`, "**/*.md")).map(read))).flat();
}

export const PROPOSAL = {
  type: "object",
  properties: {
    type: { type: "string", enum: TYPES },
    title: { type: "string" },
    content: { type: "string" },
  },
  required: ["type", "title", "content"],
};

export type Proposal = Record<"type" | "title" | "content", string>;

/** Writes a candidate, and gives its id. */
export async function propose({ type, title, content }: Proposal): Promise<string> {
  const line = title.replace(/\s+/g, " ").trim().slice(0, 90);
  const date = new Date().toISOString().slice(0, 10);
  const topic = line
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, "-")
    .replace(/^-|-$/g, "")
    .slice(0, 60);
  if (!topic || content.length > MAX_CHARS)
    throw new Error(`a memory needs a title, and has at most ${MAX_CHARS} characters`);
  if (LOOKS_SECRET.test(title + content)) throw new Error("this looks like a secret, which is never kept");
  if ((await readIfThere(`${memoryFolder()}/refused.md`))?.includes(`- ${topic}:`))
    throw new Error("the user has refused this topic");
  const id = `${type}-${date.replaceAll("-", "")}-${topic}`;
  const head = Object.entries({ id, type, title: line, date, topic, status: "candidate" }).map((field) =>
    field.join(": "),
  );
  await tools.fileWrite({
    path: `${memoryFolder()}/candidates/${id}.md`,
    content: `---\n${head.join("\n")}\n---\n\n${content.trim()}\n`,
  });
  return id;
}

/** The five admitted entries that share the most words with the query. */
export async function recall(query: string): Promise<Entry[]> {
  const words = query.toLowerCase().match(/[\p{L}\p{N}]{3,}/gu) ?? [];
  const scored = (await entries("entries")).map((entry) => ({
    entry,
    score: words.filter((word) => entry.text.toLowerCase().includes(word)).length,
  }));
  return scored
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, 5)
    .map(({ entry }) => entry);
}

/** Proposes what the session has taught, and gives the candidates' ids. */
export async function learn(llm: Ork.Llm): Promise<string[]> {
  const schema = {
    type: "object",
    properties: { learnings: { type: "array", items: PROPOSAL, maxItems: 8 } },
    required: ["learnings"],
  };
  const system =
    "List the lasting facts about this project that the session showed, and that a later session would need. An empty list is fine.";
  const { learnings } = await llm.extract<{ learnings: Proposal[] }>(
    clip(transcript(services.get("session").messages()), 24_000),
    schema,
    { system },
  );
  return (await Promise.allSettled(learnings.map(propose))).flatMap((outcome) =>
    outcome.status === "fulfilled" ? [outcome.value] : [],
  );
}

/** For the end of a session. A failure must not keep the user from leaving. */
export async function learnIfWanted(llm: Ork.Llm): Promise<void> {
  if (
    services.get("config").get("memory.learn") !== "true" ||
    turnStarts(services.get("session").messages()).length < 2
  )
    return;
  await learn(llm).then(
    (ids) => console.log(`${ids.length} learnings await /memory admit.`),
    (error) => console.warn("nothing was learned:", error),
  );
}

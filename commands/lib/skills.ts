// Skills: Markdown files that teach the assistant one kind of task.

import { findFiles, readMarkdown, stem } from "./files.ts";

export interface Skill {
  name: string;
  description: string;
  /** None for the built-in one. */
  path?: string;
  text(): Promise<string>;
}

const MAX_SKILLS = 200;
const PLACES = { ".orkeon": ["skills/*.md", "skills/*/SKILL.md"], ".claude": ["skills/*/SKILL.md"] };

const BUILT_IN: Skill = {
  name: "write-ork-command",
  description: "Write a slash command, tool, hook or crew for ork",
  text: async () => (await import("./write-ork-command.md")).default,
};

/** `has` spares the search of a top folder that is known to be missing. */
export async function findSkills(has: (folder: string) => boolean = () => true): Promise<Skill[]> {
  const searches = Object.entries(PLACES).flatMap(([folder, patterns]) =>
    has(folder) ? patterns.map((pattern) => findFiles(folder, pattern)) : [],
  );
  const read = async (path: string): Promise<Skill[]> => {
    const { fields, body } = await readMarkdown(path);
    const description = (fields.description || (body.split("\n")[0] ?? "")).slice(0, 300);
    if (!body || fields["disable-model-invocation"]?.toLowerCase() === "true") return [];
    return [
      { name: fields.name || stem(path), description, path, text: async () => `(From ${path})\n${body}` },
    ];
  };
  const paths = (await Promise.all(searches)).flat();
  if (paths.splice(MAX_SKILLS).length > 0) console.warn(`only the first ${MAX_SKILLS} skills are offered`);
  return [BUILT_IN, ...(await Promise.all(paths.map(read))).flat()];
}

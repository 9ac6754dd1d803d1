// Verification skills: one for each zone of a project, saying how to see that it works.

import { findSkills } from "../../lib/skills.ts";
import { bullets, document, line, unique } from "./markdown.ts";
import { type Infer, list, record, text } from "./shape.ts";

const PREFIX = "verifier-";
export const MANIFESTS = "**/{Cargo.toml,package.json,pyproject.toml,setup.py,go.mod,*.csproj,*.fsproj}";

export interface Zone {
  name: string;
  folder: string;
}

/** A zone is a folder with a manifest. Those of examples and fixtures are left out. */
export function zonesOf(manifests: string[]): Zone[] {
  const isAside = /(^|\/)(\.[^/]+|node_modules|vendor|fixtures|testdata|examples?)(\/|$)/;
  const folders = unique(manifests.map((path) => path.replace(/\/?[^/]*$/, "")));
  return folders
    .filter((folder) => !isAside.test(folder))
    .sort()
    .map((folder) => ({
      name: folder.toLowerCase().replace(/[^a-z\d]+/g, "-") || "root",
      folder: folder || ".",
    }));
}

export const VERIFIER = record({
  summary: text("What the zone does"),
  checks: list(record({ command: text("One line, run from the top of the checkout"), expect: text() }), 1, 8),
  notes: list(text("What to look at by hand, and what cannot be checked")),
});

export function skillPath(zone: Zone): string {
  return `.orkeon/skills/${PREFIX}${zone.name}/SKILL.md`;
}

export function renderVerifier(zone: Zone, { summary, checks, notes }: Infer<typeof VERIFIER>): string {
  return document(
    `---\nname: ${PREFIX}${zone.name}\ndescription: How to verify the zone ${zone.name}\n---`,
    `The zone is \`${zone.folder}\`. ${line(summary)}`,
    ...checks.flatMap(({ command, expect }, at) => [
      `## Check ${at + 1}`,
      `\`\`\`sh\n${command.trim()}\n\`\`\``,
      `Expect: ${line(expect)}`,
    ]),
    "## Notes",
    bullets(notes),
  );
}

/** Each `sh` block is one command. */
export function commandsOf(skill: string): string[] {
  return [...skill.matchAll(/^```(?:sh|bash)[ \t]*\n([\s\S]*?)\n```/gm)].flatMap(
    ([, block]) => block?.trim() || [],
  );
}

export async function findVerifiers(): Promise<{ zone: string; text(): Promise<string> }[]> {
  const skills = (await findSkills()).filter(({ name }) => name.startsWith(PREFIX));
  return skills.map(({ name, text }) => ({ zone: name.slice(PREFIX.length), text }));
}

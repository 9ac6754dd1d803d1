// Writes a verification skill for each zone that has none.

import { bullets } from "../../commands/dev/lib/markdown.ts";
import { PACK_FILE } from "../../commands/dev/lib/pack.ts";
import { read, requireWritable, WORKSPACE, write } from "../../commands/dev/lib/project.ts";
import { consult, ledCrew } from "../../commands/dev/lib/roles.ts";
import {
  findVerifiers,
  MANIFESTS,
  renderVerifier,
  skillPath,
  VERIFIER,
  zonesOf,
} from "../../commands/dev/lib/verifiers.ts";

const WRITER = {
  name: "verifier writer",
  instructions: `Say how to see that one zone of this project works: its build and tests, and running it as
a user would. Take the commands from its manifest, README and CI. Each must end by itself, need no network
and change no source file.`,
  answer: VERIFIER,
};

async function writeSkills(): Promise<string> {
  requireWritable("/init-verifiers");
  const { paths } = await tools.glob({ pattern: MANIFESTS, max_results: 1000 });
  const found = zonesOf(paths.map((path) => path.slice(WORKSPACE.length + 1)));
  const covered = (await findVerifiers()).map(({ zone }) => zone);
  const pack = await read(PACK_FILE);
  const written: string[] = [];
  for (const zone of found.length > 0 ? found : [{ name: "root", folder: "." }]) {
    if (covered.includes(zone.name) || (await read(skillPath(zone))) !== null) continue;
    console.log(`Looking at ${zone.folder}`);
    const task = `The zone is the folder ${zone.folder}.${pack ? `\nThe project's pack:\n${pack}` : ""}`;
    await write(skillPath(zone), renderVerifier(zone, await consult(WRITER, task)));
    written.push(skillPath(zone));
  }
  return written.length > 0
    ? `Read these, then run /verify:\n\n${bullets(written)}`
    : "Every zone has its verifier.";
}

export const crew = ledCrew("init-verifiers", writeSkills);

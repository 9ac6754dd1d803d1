// One batch being worked on: its sheet, its place, and the commands that check it.

import { pathFaults } from "../../commands/dev/lib/draft.ts";
import { unique } from "../../commands/dev/lib/markdown.ts";
import { narrowCommand, type Pack } from "../../commands/dev/lib/pack.ts";
import { type Ran, run } from "../../commands/dev/lib/programs.ts";
import {
  type Feature,
  type Project,
  read,
  readBrief,
  write,
  writeRecord,
} from "../../commands/dev/lib/project.ts";
import { readSheet, type Sheet } from "../../commands/dev/lib/sheet.ts";
import { clip } from "../../commands/lib/compaction.ts";
import type { Ledger } from "./ledger.ts";

export async function loadSheet({ pack, work }: Project, feature: Feature, id: string): Promise<Sheet> {
  const path = feature.sheet(id);
  const text = await read(path);
  const sheet = readSheet(text ?? "");
  const doubles = sheet.steps.flatMap((step) => step.doubles);
  const unanchored = sheet.steps.filter((step) => step.tests.length + step.gaps.length === 0);
  const [fault] = [
    ...(sheet.steps.length === 0 ? [text === null ? "it is missing" : "it has no step"] : []),
    ...unanchored.map((step) => `step ${step.number} has no test file under Anchors`),
    ...pathFaults(pack, work, { tests: [...sheet.tests, ...doubles], production: sheet.production }),
  ];
  if (fault) throw new Error(`${path}: ${fault}`);
  return sheet;
}

export function shown({ command, passed, output }: Ran): string {
  return `\`${command}\` ${passed ? "passed" : "failed"}:\n${clip(output, 6000)}`;
}

export class Job {
  readonly pack: Pack;
  readonly root: string;

  constructor(
    readonly feature: Feature,
    readonly id: string,
    readonly ledger: Ledger,
  ) {
    this.pack = ledger.project.pack;
    this.root = ledger.root;
  }

  say(text: string): void {
    console.log(`${this.id}: ${text}`);
  }

  sheet(): Promise<Sheet> {
    return loadSheet(this.ledger.project, this.feature, this.id);
  }

  async editSheet(edit: (text: string) => string): Promise<void> {
    await write(this.feature.sheet(this.id), edit((await this.sheet()).text));
  }

  async brief(): Promise<string> {
    return (await readBrief(this.feature))?.text ?? "";
  }

  /** What every role is told. A worktree does not hold these documents. */
  async background(): Promise<string> {
    const findings = this.ledger.saved.findings ?? [];
    const heed = findings.length > 0 ? `Heed the review:\n${findings.join("\n")}\n` : "";
    return `${await this.brief()}\n${(await this.sheet()).text}\n${heed}`;
  }

  async textOf(paths: string[]): Promise<string> {
    return (await Promise.all(unique(paths).map((path) => read(`${this.root}/${path}`)))).join("\n");
  }

  narrow(files: string[]): string[] {
    return unique(files.map((file) => narrowCommand(this.pack, file)));
  }

  /** Runs commands in turn, into a log. Gives the first that fails, else the last. */
  async check(log: string, commands: (string | undefined)[]): Promise<Ran> {
    const all: Ran[] = [];
    for (const command of commands)
      if (command && all.at(-1)?.passed !== false) all.push(await run(this.root, command));
    const last = all.at(-1);
    if (!last) throw new Error(`the pack has no command for ${log}`);
    const text = all.map(({ command, output }) => `$ ${command}\n${output}\n`).join("\n");
    await writeRecord(`${this.feature.folder}/logs/${this.id}-${log}.log`, text);
    return last;
  }

  test(log: string, files: string[]): Promise<Ran> {
    return this.check(log, [this.pack.commands.build_test, ...this.narrow(files)]);
  }

  suite(log = "suite"): Promise<Ran> {
    const { build, build_test, test } = this.pack.commands;
    return this.check(log, [build, build_test, test]);
  }
}

// What each role of a batch may do. The gate enforces the rules; no role has a shell.

import { granted, ruleFor } from "../../commands/dev/lib/grants.ts";
import type { Pack } from "../../commands/dev/lib/pack.ts";
import { gatePatterns, relativeTo } from "../../commands/dev/lib/paths.ts";
import { runAsked, tryGit } from "../../commands/dev/lib/programs.ts";
import { consult, type Powers, type Role } from "../../commands/dev/lib/roles.ts";
import { oneOf, record } from "../../commands/dev/lib/shape.ts";
import { LOOKS_SECRET } from "../../commands/lib/memory.ts";
import { type Job, shown } from "./job.ts";

const WRITERS = ["file_write", "edit_file", "delete_file"];

/** They say how tests are run, so they are closed unless the sheet or `layout.shared` names them. */
const RUNNER_FILES = ["package.json", "Cargo.toml", "pyproject.toml", "pytest.ini", "setup.cfg", "Makefile"];

/** They can hide a change from the audit or from the commit. */
const GIT_FILE = /(^|\/)\.git(attributes|ignore)$/i;

/** A role writes tests or production code, never both, but for the `named` files. */
export interface Reach {
  side: "tests" | "production";
  named: string[];
}

export function writeRules(pack: Pack, work: string, root: string, { side, named }: Reach): string[] {
  const under = (folder: string) => (folder === "." ? ["**"] : [...gatePatterns(folder), `${folder}/**`]);
  const tests = [...pack.tests.flatMap(under), ...pack.testFiles.flatMap(gatePatterns)];
  const own = side === "tests" ? tests : [...pack.sources, ...pack.shared].flatMap(under);
  const unnamed = RUNNER_FILES.filter((file) => ![...named, ...pack.shared].includes(file));
  const closed = [work, ".orkeon", ...unnamed, ...(side === "tests" ? [] : tests)];
  return [
    ...[...own, ...named].flatMap((path) => WRITERS.map((tool) => `${tool}(${root}/${path})`)),
    // A denied path binds every tool that would change it.
    ...closed.map((path) => `deny file_write(${root}/${path})`),
  ];
}

/**
 * Runs work with the rights of the code that calls this. A role's callbacks have only the role's,
 * which do not reach git or the ledger. Rights follow `await`, so the loop keeps those it began with.
 */
function asLead(): <T>(work: () => Promise<T>) => Promise<T> {
  const waiting: (() => void)[] = [];
  let wake = () => {};
  void (async () => {
    for (;;) {
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
      for (const start of waiting.splice(0)) start();
    }
  })();
  return (work) =>
    new Promise((resolve, reject) => {
      waiting.push(() => work().then(resolve, reject));
      wake();
    });
}

/** What rules cannot say about a write. */
export async function objection(job: Job, { name, input }: Ork.ToolCall, path: string) {
  if (LOOKS_SECRET.test(String(input.content ?? input.new_string ?? ""))) return "this looks like a secret";
  if (input.create_backup || input.recursive) return "change one file at a time, with no backup";
  if ((await job.ledger.strangers()).includes(path)) return `${path} has changes that are not this batch's`;
  if ((await tryGit(job.root, "check-ignore", "--quiet", "--", path)).passed) return `git ignores ${path}`;
  const { untracked, hidden } = await job.ledger.unwatched([path]);
  if (untracked.includes(path)) return `${path} is not this batch's, and git has no copy of it`;
  if (hidden.includes(path)) return `git is told to overlook changes to ${path}`;
  const isWhole = name === "file_write" && !input.append;
  const isNamed = async () => (await job.sheet()).paths.includes(path);
  if (GIT_FILE.test(path) && !(await isNamed())) return `the sheet does not name ${path}`;
  const isUnplanned = name === "delete_file" && !(await isNamed());
  if ((isWhole || isUnplanned) && (await tryGit(job.root, "cat-file", "-e", `HEAD:${path}`)).passed)
    return isWhole ? `${path} exists, so change it with edit_file` : `the sheet does not name ${path}`;
}

function keepingLedger(job: Job): Powers {
  const lead = asLead();
  return {
    async onToolCall(call) {
      if (!WRITERS.includes(call.name)) return "allow";
      const path = relativeTo(job.root, String(call.input.path));
      if (path === null) return { deny: "that is outside the checkout" };
      return await lead(async () => {
        const deny = await objection(job, call, path);
        if (deny) return { deny };
        await job.ledger.willWrite(path);
        return "allow" as const;
      });
    },
    async onToolResult({ name }, result) {
      await lead(() => job.ledger.didWrite());
      // Under --mode default with nobody to ask, no attempt could do better.
      if (WRITERS.includes(name) && /^DENIED.*nobody is there/.test(String(result)))
        throw new Error(String(result));
    },
  };
}

export const RUNNERS = ["script:run_tests", "script:run_build"];

function runners(job: Job, files: string[], maxRuns: number): Ork.AnyTool[] {
  let left = maxRuns;
  const runner = (name: string, about: string, schema: object, commandOf: (file: string) => string) =>
    toolBuilder<{ file?: string }>()
      .name(name)
      .description(about)
      .withSchema(schema)
      .execute(async ({ file = "" }) =>
        left-- > 0 ? shown(await runAsked(job.root, commandOf(file))) : `You have had your ${maxRuns} runs.`,
      )
      .build();
  const { build } = job.pack.commands;
  return [
    runner("run_tests", "Runs one test file.", record({ file: oneOf(files) }), (file) =>
      job.narrow([file]).join(),
    ),
    ...(build ? [runner("run_build", "Builds the project.", record({}), () => build)] : []),
  ];
}

/** With no `reach`, the role only reads, and has three runs. */
export async function perform<Answer>(
  job: Job,
  role: Role<Answer>,
  task: string,
  reach?: Reach,
): Promise<Answer> {
  const { pack, root, ledger } = job;
  const { tests, text } = await job.sheet();
  const commands = [...job.narrow(tests), pack.commands.build ?? []].flat().map(ruleFor);
  const powers = {
    root,
    tools: [...runners(job, tests, reach ? Infinity : 3), ...(reach ? WRITERS : [])],
    rules: [...commands, ...(reach ? writeRules(pack, ledger.project.work, root, reach) : [])],
    ...(reach && keepingLedger(job)),
  };
  const answer = await granted([...RUNNERS, ...commands], () => consult(role, task, powers));
  await ledger.requireOwn();
  if ((await job.sheet()).text !== text) throw new Error(`the sheet changed while the ${role.name} worked`);
  return answer;
}

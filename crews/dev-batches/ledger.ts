// Knows which changes in a checkout are the roles'. Every other change is the user's, and is never
// overwritten, reverted or committed. It is saved before and after each write, so it outlives a kill.

import { isUnder, matches } from "../../commands/dev/lib/paths.ts";
import { git, literal } from "../../commands/dev/lib/programs.ts";
import { type Project, readJson, WORKSPACE, writeJson } from "../../commands/dev/lib/project.ts";
import { STATE } from "../../commands/dev/lib/run-state.ts";

const LOCK_FILE = /(^|\/)(Cargo\.lock|package-lock\.json|go\.sum|uv\.lock|packages\.lock\.json)$/;
const MANIFEST = /(^|\/)(Cargo\.toml|package\.json|go\.mod|pyproject\.toml|[^/]*\.[cf]sproj)$/;
const LITTER = /(^|\/)(node_modules|__pycache__|\.pytest_cache)\//;

/** How long after it was announced a write that a kill cut off can have landed. */
const WRITE_WINDOW_MS = 2000;

type Fingerprints = Record<string, string>;

export interface Saved {
  /** The commit that the batch began at. */
  base: string;
  /** The checkout, or the batch's worktree. */
  root: string;
  /** Whether that is set up. */
  isReady?: boolean;
  /** The roles' files, as they left them. */
  files: Fingerprints;
  writing?: { path: string; at: number };
  /** The phase under way, and what its files held when it first wrote them. */
  phase?: { name: string; before: Fingerprints };
  /** The review's Major findings, once it has passed. */
  findings?: string[];
  /** Audits that ended in GAPS since a person last stepped in. */
  rounds: number;
  isValid?: boolean;
  /** The run that last took the batch up. */
  owner?: string;
}

/** FNV-1a. It tells edits apart, and need not withstand an attack. */
export function fingerprint(text: string): string {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return `${text.length}-${(hash >>> 0).toString(16)}`;
}

/** The changed files in `git status --porcelain -z`, less the workflow's own and what builds leave behind. */
export function changesIn(status: string, { pack, work }: Pick<Project, "pack" | "work">): string[] {
  const isOutput = (path: string) =>
    LITTER.test(path) ||
    LOCK_FILE.test(path) ||
    pack.buildOutputs.some((each) => `/${path}/`.includes(`/${each}/`) || matches(path, each));
  return status.split("\0").flatMap((entry) => {
    const path = entry.slice(3);
    const isOwn = isUnder(path, work) || isUnder(path, ".orkeon");
    return !path || isOwn || (entry.startsWith("??") && isOutput(path)) ? [] : [path];
  });
}

export class Ledger {
  #isClaimed = false;

  constructor(
    readonly project: Project,
    readonly file: string,
    readonly saved: Saved,
  ) {}

  static fileOf(code: string, batch: string): string {
    return `${STATE}/${code}/state-${batch}.json`;
  }

  /** Null for a batch that has not begun. */
  static async find(project: Project, code: string, batch: string): Promise<Ledger | null> {
    const file = Ledger.fileOf(code, batch);
    const saved = await readJson<Saved>(file);
    return saved && new Ledger(project, file, saved);
  }

  static fresh(project: Project, file: string, base: string, root = WORKSPACE): Ledger {
    return new Ledger(project, file, { base, root, files: {}, rounds: 0 });
  }

  get root(): string {
    return this.saved.root;
  }

  get paths(): string[] {
    return Object.keys(this.saved.files);
  }

  /** A run that was killed cannot be told from one that is alive, so the later run wins. */
  async claim(): Promise<void> {
    await this.save({ owner: `${Date.now()}-${Math.random().toString(36).slice(2)}` });
    this.#isClaimed = true;
  }

  async requireOwn(): Promise<void> {
    if (this.#isClaimed && (await readJson<Saved>(this.file))?.owner !== this.saved.owner)
      throw new Error("another ork has taken the batch over");
  }

  async save(changes: Partial<Saved> = {}): Promise<void> {
    await this.requireOwn();
    await writeJson(this.file, Object.assign(this.saved, changes));
  }

  async #look(path: string): Promise<{ print: string; modified: number }> {
    const file = await tools.fileRead({ path: `${this.root}/${path}` }).catch(() => null);
    if (!file) return { print: "absent", modified: 0 };
    return { print: fingerprint(file.content), modified: Date.parse(file.file_info.last_modified) };
  }

  async #record(path: string): Promise<void> {
    this.saved.files[path] = (await this.#look(path)).print;
  }

  async #status(): Promise<string> {
    return await git(this.root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all");
  }

  async dirty(): Promise<string[]> {
    return changesIn(await this.#status(), this.project);
  }

  /** The roles' files that differ from the last commit. */
  async uncommitted(): Promise<string[]> {
    const changed = (await this.#status()).split("\0").map((entry) => entry.slice(3));
    return this.paths.filter((path) => changed.includes(path));
  }

  /** The files that somebody or something else has changed. */
  async strangers(): Promise<string[]> {
    const found = (await this.dirty()).filter((path) => !this.paths.includes(path));
    for (const path of this.paths)
      if ((await this.#look(path)).print !== this.saved.files[path]) found.push(path);
    return found;
  }

  /** Of these files, those that no role made and git does not track, and those whose changes git hides. */
  async unwatched(paths: string[]): Promise<{ untracked: string[]; hidden: string[] }> {
    const words = ["ls-files", "-v", "-z", "--cached", "--others", "--", ...paths.map(literal)];
    const entries = paths.length > 0 ? (await git(this.root, ...words)).split("\0") : [];
    const tagged = (tag: RegExp) => entries.filter((each) => tag.test(each)).map((each) => each.slice(2));
    return {
      untracked: tagged(/^\? /).filter((path) => !this.paths.includes(path)),
      hidden: tagged(/^[a-zS] /),
    };
  }

  /**
   * After a break: takes in a write that was cut off, and what the user has committed or discarded.
   * Gives the roles' files that the user has left different.
   */
  async catchUp(): Promise<string[]> {
    const { writing } = this.saved;
    if (writing && (await this.#look(writing.path)).modified <= writing.at + WRITE_WINDOW_MS)
      await this.#record(writing.path);
    this.saved.writing = undefined;
    const uncommitted = await this.uncommitted();
    const before = { ...this.saved.files };
    for (const path of this.paths) if (!uncommitted.includes(path)) await this.#record(path);
    return this.paths.filter((path) => before[path] !== this.saved.files[path]);
  }

  /** Stops the batch if a file has changed behind the roles' tools. A lock file may follow its manifest. */
  async requireNoStrangers(when: string): Promise<void> {
    const mayFollow = this.paths.some((path) => MANIFEST.test(path));
    const strangers = await this.strangers();
    const others = strangers.filter((path) => !(mayFollow && LOCK_FILE.test(path)));
    if (others.length > 0)
      throw new Error(
        `${others.slice(0, 10).join(", ")} changed ${when}, and not by a role's tools. ` +
          "Commit or discard that; name what a build makes in .gitignore or layout.build_outputs",
      );
    for (const path of strangers) await this.#record(path);
    await this.save();
  }

  /** A phase that is begun again keeps what it had changed. */
  async begin(name: string): Promise<void> {
    if (this.saved.phase?.name !== name) await this.save({ phase: { name, before: {} } });
  }

  changedInPhase(): string[] {
    const before = Object.entries(this.saved.phase?.before ?? {});
    return before.filter(([path, print]) => this.saved.files[path] !== print).map(([path]) => path);
  }

  async willWrite(path: string): Promise<void> {
    const { print } = await this.#look(path);
    if (this.saved.phase) this.saved.phase.before[path] ??= print;
    await this.save({ writing: { path, at: Date.now() } });
  }

  /** A write that the gate refused leaves no entry. */
  async didWrite(): Promise<void> {
    const { writing, phase, files } = this.saved;
    if (!writing) return;
    const { print } = await this.#look(writing.path);
    if (writing.path in files || print !== phase?.before[writing.path]) files[writing.path] = print;
    else delete phase?.before[writing.path];
    await this.save({ writing: undefined });
  }
}

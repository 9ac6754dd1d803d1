// Running git and the pack's commands, in the checkout or in a worktree.

import { quote } from "../../lib/shell.ts";
import { granted, ruleFor } from "./grants.ts";

const TIMEOUT_SECONDS = 900;

export interface Ran {
  command: string;
  passed: boolean;
  /** It timed out or could not start, which proves nothing about the code. */
  isBroken: boolean;
  stdout: string;
  /** Both streams. */
  output: string;
}

/** The gate asks about it, unless a rule allows it. */
export async function runAsked(root: string, command: string): Promise<Ran> {
  const { exit_code, stdout, stderr, completed } = await tools.shellCommand({
    command,
    working_directory: root,
    timeout_seconds: TIMEOUT_SECONDS,
  });
  const end = completed ? "" : `It was stopped after ${TIMEOUT_SECONDS} s.`;
  return {
    command,
    passed: completed && exit_code === 0,
    isBroken: !completed || exit_code === 126 || exit_code === 127,
    stdout,
    output: [stdout, stderr, end].filter(Boolean).join("\n").trim(),
  };
}

export function run(root: string, command: string): Promise<Ran> {
  return granted([ruleFor(command)], () => runAsked(root, command));
}

export function tryGit(root: string, ...words: string[]): Promise<Ran> {
  return run(root, ["git", ...words].map(quote).join(" "));
}

/** Gives the output without its last line break, and rejects if git fails. */
export async function git(root: string, ...words: string[]): Promise<string> {
  const { passed, stdout, output } = await tryGit(root, ...words);
  if (!passed) throw new Error(`git ${words[0]} failed: ${output.slice(-2000)}`);
  return stdout.replace(/\n$/, "");
}

/** The commit that a name stands for, or null. */
export async function commitOf(root: string, name: string): Promise<string | null> {
  const { passed, stdout } = await tryGit(root, "rev-parse", "--quiet", "--verify", `${name}^{commit}`);
  return passed ? stdout.trim() : null;
}

export function literal(path: string): string {
  return `:(literal)${path}`;
}

/** The owner and name of `origin`, if it is on GitHub. */
export async function githubRepository(root: string): Promise<{ owner: string; repo: string } | null> {
  const { stdout } = await tryGit(root, "config", "--get", "remote.origin.url");
  const [, owner, repo] = stdout.trim().match(/[@/]github\.com[:/]([\w.-]+)\/([\w.-]+?)(?:\.git)?\/?$/) ?? [];
  return owner && repo ? { owner, repo } : null;
}

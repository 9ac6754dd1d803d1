// Reading a repository's changes.

import { git } from "./shell.ts";

/** Rejects with the cause. Outside a repository, `git diff` only prints its usage. */
export async function requireRepository(): Promise<void> {
  await git("rev-parse", "--git-dir");
}

export function isDenied(path: string): Promise<boolean> {
  return tools.fileRead({ path, max_length: 1 }).then(
    () => false,
    (error) => error instanceof PermissionDeniedError,
  );
}

/** Runs `git diff` or `git show`, leaving out the files that a rule keeps from being read. */
export async function readableDiff([verb = "diff", ...words]: string[], paths: string[]): Promise<string> {
  const run = (options: string[], more: string[]) =>
    git(verb, "--relative", ...options, ...words, "--", ...paths, ...more);
  const names = await run(["--name-only", "-z", "--no-renames", "--format="], []);
  const excluded: string[] = [];
  for (const name of names.split("\0"))
    if (name && (await isDenied(name))) excluded.push(`:(exclude,literal)${name}`);
  return await run([], excluded);
}

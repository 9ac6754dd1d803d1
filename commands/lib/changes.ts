// Reading a repository's changes.

import { git } from "./shell.ts";

/** Files whose name says that they hold credentials. */
export const SECRET_FILE =
  /(^|\/)(\.env(\.(?!example|sample|template)[^/]*)?|\.envrc|id_(rsa|dsa|ed25519|ecdsa)|[^/]*\.(env|pem|key|p12|pfx|p8|ppk|jks|keystore)|credentials(\.json)?|\.netrc)$/i;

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

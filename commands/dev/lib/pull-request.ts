// Opening a pull request, for /commit and for the close of a dev run.

import { quote } from "../../lib/shell.ts";
import { granted } from "./grants.ts";
import { commitOf, githubRepository, tryGit } from "./programs.ts";
import { messageOf, read, WORKSPACE, write } from "./project.ts";

const USUAL_DEFAULTS = ["main", "master"];

export interface PullRequest {
  title: string;
  body: string;
  base: string;
  head: string;
}

/** Where nothing says which it is, the current branch may be it. */
export async function defaultBranch(current: string): Promise<string> {
  const { stdout } = await tryGit(WORKSPACE, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD");
  if (stdout) return stdout.trim().replace("refs/remotes/origin/", "");
  for (const name of USUAL_DEFAULTS) if (await commitOf(WORKSPACE, `refs/heads/${name}`)) return name;
  return current;
}

export function isDefault(branch: string, base: string): boolean {
  return [base, ...USUAL_DEFAULTS].includes(branch);
}

/** Keeps the body in `folder`, and gives the line that opens the pull request by hand. */
export async function preparePullRequest(
  folder: string,
  { title, body, base, head }: PullRequest,
): Promise<string> {
  const file = `${folder}/PR.md`;
  await write(file, body);
  return ["gh", "pr", "create", "--base", base, "--head", head, "--title", title, "--body-file", file]
    .map(quote)
    .join(" ");
}

/** At most once for a folder. Says what happened, and what is left to type. */
export async function openPullRequest(folder: string, request: PullRequest): Promise<string> {
  const opened = await read(`${folder}/opened.txt`);
  if (opened) return `The pull request is ${opened.trim()}`;
  const byHand = await preparePullRequest(folder, request);
  try {
    const repository = await githubRepository(WORKSPACE);
    if (!repository) throw new Error("origin is not on GitHub");
    const { items } = await granted(["github action=create_pr"], () =>
      tools.github({ action: "create_pr", ...repository, ...request }),
    );
    await write(`${folder}/opened.txt`, `${items[0]?.url}\n`);
    return `Opened ${items[0]?.url}`;
  } catch (error) {
    return `No pull request was opened (${messageOf(error)}). Type:\n\n    ${byHand}`;
  }
}

// Running programs with arguments that stay arguments.

export function quote(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** Gives the program's output, and rejects if it fails. */
export async function shell(...words: string[]): Promise<string> {
  const { exit_code, stdout, stderr } = await tools.shellCommand({ command: words.map(quote).join(" ") });
  if (exit_code !== 0)
    throw new Error(`${words.slice(0, 2).join(" ")} failed: ${(stderr || stdout).trim().slice(0, 2000)}`);
  return stdout;
}

export function git(...words: string[]): Promise<string> {
  return shell("git", ...words).catch((error) => {
    // In a subfolder of a repository, the shell has added the real cause.
    const isPlain = /not a git repository/.test(String(error)) && !/ran confined/.test(String(error));
    throw isPlain ? new Error("this folder is not a git repository; `git init` makes it one") : error;
  });
}

/** For a command that the user has just asked for in so many words, which spares a second question. */
export async function agreedGit(...words: string[]): Promise<string> {
  const permissions = services.get("permissions");
  const rule = `shell_command(${["git", ...words].map(quote).join(" ").replaceAll("*", "\\*")})`;
  let isAdded = !permissions.list().some((line) => line.endsWith(` ${rule}`));
  try {
    if (isAdded) permissions.allow(rule);
  } catch {
    // Under --mode a script widens nothing, so the gate asks.
    isAdded = false;
  }
  try {
    return await git(...words);
  } finally {
    if (isAdded) permissions.remove(rule);
  }
}

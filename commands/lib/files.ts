// Reading a project's optional files.

/** Null for a file that is missing, or that the rules keep from scripts. */
export async function readIfThere(path: string, maxLength?: number): Promise<string | null> {
  try {
    return (await tools.fileRead({ path, max_length: maxLength })).content;
  } catch (error) {
    if (
      error instanceof PermissionDeniedError ||
      /not found|is a directory|outside the mounts/.test(String(error))
    )
      return null;
    throw error;
  }
}

function skip(path: string, why: string): null {
  console.warn(`${path} is not used, as ${why}`);
  return null;
}

/** For instructions, skills and notes: one that is damaged must not stop every turn. */
export function readOrWarn(path: string, maxLength?: number): Promise<string | null> {
  return readIfThere(path, maxLength).catch((error) => {
    if (!/is a binary file/.test(String(error))) throw error;
    return skip(path, "it is not text");
  });
}

/** Empty if the folder is missing. */
export async function findFiles(path: string, pattern: string): Promise<string[]> {
  return (
    await tools.glob({ path, pattern, no_ignore: true, max_results: 5000 }).catch(() => ({ paths: [] }))
  ).paths;
}

/** Splits a Markdown file into its `key: value` lines, with keys in lower case, and its body. */
export function frontMatter(text: string): Ork.FrontMatter {
  return services.get("markdown").frontMatter(text);
}

/** An agent's or a skill's file. One that is damaged is empty, so that it does not stop the assistant. */
export async function readMarkdown(path: string): Promise<Ork.FrontMatter> {
  const found = frontMatter((await readOrWarn(path, 40_000)) ?? "");
  // An agent would lose its `tools`, and so get all of them.
  return found.isUnclosed ? frontMatter(skip(path, "no line of --- closes its front matter") ?? "") : found;
}

/** The name that a file goes by when its front matter gives none. */
export function stem(path: string): string {
  return path.replace(/\/SKILL\.md$|\.md$/i, "").replace(/.*\//, "");
}

/** Asks before a file that exists is replaced, and throws unless the user agrees. */
export async function confirmReplacing(path: string, ctx: Ork.CommandContext): Promise<void> {
  if (!(await readIfThere(path))) return;
  if (!(await ctx.prompt({ type: "confirm", message: `Replace ${path}?` })))
    throw new Error(`${path} exists already, and was left as it is`);
}

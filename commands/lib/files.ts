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

/** Empty if the folder is missing. */
export async function findFiles(path: string, pattern: string): Promise<string[]> {
  return (
    await tools.glob({ path, pattern, no_ignore: true, max_results: 5000 }).catch(() => ({ paths: [] }))
  ).paths;
}

/** Splits a Markdown file into its `key: value` lines, with keys in lower case, and its body. */
export function frontMatter(text: string): { fields: Record<string, string | undefined>; body: string } {
  const plain = text.replace(/\r\n?/g, "\n").trim();
  const [whole = "", head = ""] = plain.match(/^---[ \t]*(\n[\s\S]*?)?\n---[ \t]*(?=\n|$)/) ?? [];
  const lines = head
    .replace(/\n[ \t]*(#.*)?$/gm, "")
    .replace(/^([\w-]+[ \t]*:)[ \t]*[>|][+-]?[ \t]*$/gm, "$1")
    .replace(/\n[ \t]*- /g, ", ")
    .replace(/\n[ \t]+/g, " ")
    .matchAll(/^([\w-]+)[ \t]*:[ \t,]*(.*)$/gm);
  const fields = [...lines].map(([, key = "", value = ""]) => [
    key.toLowerCase(),
    value.trim().replace(/^(["'])((?:(?!\1).)*)\1$/, "$2"),
  ]);
  return { fields: Object.fromEntries(fields), body: plain.slice(whole.length).trim() };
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

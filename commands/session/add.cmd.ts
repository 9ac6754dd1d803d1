import { addNote } from "../lib/turns.ts";

defineCommand({
  name: "add",
  description: "Add files to the conversation",
  args: { files: { type: "string[]", required: true, description: "Paths or globs" } },
  async handler({ files }, ctx) {
    for (const pattern of files) {
      const { paths, truncated } = /[*?{]/.test(pattern)
        ? await tools.glob({ pattern, max_results: 50 })
        : { paths: [pattern], truncated: false };
      if (paths.length === 0 || truncated)
        return ctx.fail(`${pattern} matches ${truncated ? "more than 50 files" : "no file"}`);
      for (const path of paths) {
        const file = await tools.fileRead({ path, max_length: 50_000 });
        const shown = `${path}${file.truncated ? " (its first 50,000 characters)" : ""}`;
        await addNote(`The file ${shown}:\n${file.content}`);
        ctx.writeLine(`Added ${shown}`);
      }
    }
  },
});

import { transcript } from "../lib/compaction.ts";
import { confirmReplacing } from "../lib/files.ts";

defineCommand({
  name: "export",
  description: "Write the conversation as Markdown",
  args: { path: { type: "string", default: "/output/session-export.md" } },
  async handler({ path }, ctx) {
    if (ctx.command.text) await confirmReplacing(path, ctx);
    const session = services.get("session");
    const { totalTokens, calls } = services.get("usage").report();
    const { title, id, model } = session.info();
    const notes = (await tools.memoryStore()).entries
      .map(({ category, content }) => `- (${category}) ${content}\n`)
      .join("");
    const head = `# ${title ?? `Session ${id}`}\n\nModel: ${model}. Calls: ${calls}. Tokens: ${totalTokens ?? "n/a"}.\n\n${notes && `## Memory\n\n${notes}\n`}`;
    const runtime = services.get("runtime");
    const content = runtime.redact(`${head}## Conversation\n\n${transcript(session.messages(), Infinity)}\n`);
    const written = await tools.fileWrite({ path, content });
    return ctx.continue(`Wrote ${written.path.replace(/^\/output\//, `${runtime.health().state}/output/`)}`);
  },
});

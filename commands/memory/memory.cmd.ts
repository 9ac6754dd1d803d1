import { findFiles, readIfThere } from "../lib/files.ts";
import { type Entry, entries, learn, memoryFolder, propose } from "../lib/memory.ts";
import { showRows } from "../lib/tables.ts";

const CATEGORIES = ["user", "project", "feedback", "reference"] as const;

async function review(ids: string[], ctx: Ork.CommandContext): Promise<Ork.CommandResult | undefined> {
  const waiting = (await entries("candidates")).filter(({ id }) => ids.length === 0 || ids.includes(id));
  if (waiting.length === 0) return ctx.continue(`No ${ids.length > 0 ? "such " : ""}candidate is waiting.`);
  for (const { id, path, type, title, body, text } of waiting) {
    ctx.writeLine(`${title} (${type})\n${body}`);
    if (!(await ctx.prompt({ type: "confirm", message: `Admit ${id}?` }))) continue;
    if ((await readIfThere(path)) !== text)
      return ctx.fail(`${id} changed while it was shown, and was not admitted`);
    await tools.fileWrite({
      path: `${memoryFolder()}/entries/${type}/${id}.md`,
      content: text.replace(/^status:.*/m, "status: admitted"),
    });
    await tools.deleteFile({ path });
    ctx.writeLine(`Admitted ${id}.`);
  }
}

async function refuse({ topic, path }: Entry, reason: string): Promise<void> {
  await tools.fileWrite({
    path: `${memoryFolder()}/refused.md`,
    content: `- ${topic}: ${reason}\n`,
    append: true,
  });
  await tools.deleteFile({ path });
}

/** Claude Code's agents keep a list of notes each. */
async function importNotes(): Promise<number> {
  const texts = await Promise.all(
    (await findFiles(".claude/agent-memory", "*/MEMORY.md")).map((path) => readIfThere(path)),
  );
  const notes = texts.flatMap((text) => text?.match(/(?<=^[-*] ).+/gm) ?? []);
  const outcomes = await Promise.allSettled(
    notes.map((note) => propose({ type: "method", title: note, content: note })),
  );
  return outcomes.filter(({ status }) => status === "fulfilled").length;
}

async function admit(
  [first, ...rest]: string[],
  ctx: Ork.CommandContext,
): Promise<Ork.CommandResult | undefined> {
  if (first === "--import") return ctx.continue(`${await importNotes()} candidates await /memory admit.`);
  if (first !== "--list" && first !== "--refuse") return await review(first ? [first, ...rest] : [], ctx);
  const waiting = await entries("candidates");
  const chosen = waiting.find(({ id }) => id === rest[0]);
  if (first === "--list") showRows(ctx, waiting, "No candidate is waiting.", ["id", "title"]);
  else if (chosen) await refuse(chosen, rest.slice(1).join(" "));
  else return ctx.fail(`no candidate has the id ${rest[0]}`);
}

async function list(
  category: (typeof CATEGORIES)[number] | undefined,
  ctx: Ork.CommandContext,
): Promise<undefined> {
  const typed = (await tools.memoryStore({ category })).entries;
  const files = category
    ? []
    : [
        ...(await findFiles(".orca/memory", "*.md")),
        ...(await findFiles(memoryFolder(), "{entries,candidates}/**/*.md")),
        ...(await services.get("runtime").notes()).map(({ path }) => path),
      ];
  if (typed.length > 0 || files.length === 0)
    showRows(ctx, typed, "No notes. /memory add keeps one.", ["id", "category", "content"]);
  if (files.length > 0) ctx.writeLine(["Files:", ...files].join("\n  "));
}

/** What the model wrote and nobody has admitted. */
async function clearCandidates(ctx: Ork.CommandContext): Promise<Ork.CommandResult> {
  const waiting = await entries("candidates");
  if (waiting.length === 0) return ctx.continue("No candidate is waiting.");
  if (!(await ctx.prompt({ type: "confirm", message: `Delete all the candidates (${waiting.length})?` })))
    return ctx.fail("nothing was deleted");
  for (const { path } of waiting) await tools.deleteFile({ path });
  return ctx.continue("Deleted.");
}

defineCommand({
  name: "memory",
  description: "Keep notes for later sessions, and review what the model proposes",
  usage:
    "[list [category]] | add <category> <text> | get <id> | delete <id> | learn | auto on|off | clear-auto | admit [<id>... | --list | --refuse <id> | --import]",
  async handler({ raw: [action = "list", ...rest] }, ctx) {
    const category = CATEGORIES.find((each) => each === rest[0]?.toLowerCase());
    switch (action) {
      case "list":
      case "show":
        return await list(category, ctx);
      case "auto":
        if (rest[0] !== "on" && rest[0] !== "off") return ctx.fail("usage: /memory auto on|off");
        services.get("config").set("memory.learn", String(rest[0] === "on"));
        return ctx.continue(`Learning at the end of a session is ${rest[0]}.`);
      case "clear-auto":
        return await clearCandidates(ctx);
      case "add":
        if (rest.length <= (category ? 1 : 0))
          return ctx.fail(`usage: /memory add [${CATEGORIES.join("|")}] <text>`);
        return ctx.continue(
          `Kept as ${(await tools.memoryStore({ operation: "add", category, content: rest.slice(category ? 1 : 0).join(" ") })).id}.`,
        );
      case "get":
      case "delete":
        if (rest.length === 0) return ctx.fail(`usage: /memory ${action} <id>`);
        return ctx.continue(
          (await tools.memoryStore({ operation: action, id: rest[0] })).entry?.content ?? "Deleted.",
        );
      case "learn":
        return ctx.continue(`${(await learn(ctx.llm)).length} learnings await /memory admit.`);
      case "admit":
        return await admit(rest, ctx);
      default:
        return ctx.fail(`/memory has no "${action}"; see /help memory`);
    }
  },
});

defineCommand({
  name: "memory-admit",
  description: "The same as /memory admit",
  handler: ({ raw }, ctx) => admit(raw, ctx),
});

defineCommand({
  name: "feedback",
  description: "Tell the assistant, for all later sessions, what to do differently",
  usage: "<text>",
  async handler(_args, ctx) {
    const content = ctx.command.text;
    if (!content) return ctx.fail("usage: /feedback <text>");
    const { id } = await tools.memoryStore({ operation: "add", category: "feedback", content });
    return ctx.continue(`Kept as ${id}.`);
  },
});

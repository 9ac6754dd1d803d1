// The commands for saved sessions.

import { confirmReplacing } from "../lib/files.ts";
import { showRows } from "../lib/tables.ts";

async function resume(
  which: string | null | undefined,
  ctx: Ork.CommandContext,
): Promise<Ork.CommandResult | undefined> {
  const session = services.get("session");
  if (which) {
    const notes = await session.resume(which);
    return ctx.continue(
      [...notes, `Resumed ${session.info().id}, with ${session.info().messages} messages.`].join("\n"),
    );
  }
  const rows = (await session.list()).map(({ id, title, updated, messages, current }, place) => ({
    n: `${place + 1}${current ? "*" : ""}`,
    updated: new Date(updated).toLocaleString("sv").slice(0, 16),
    id,
    messages,
    title,
  }));
  showRows(ctx, rows, "No saved sessions.");
}

defineCommand({
  name: "resume",
  description: "List the saved sessions, or go on with one",
  args: { session: { type: "string", description: "Its number or id" } },
  handler: (args, ctx) => resume(args.session, ctx),
});

defineCommand({
  name: "session",
  aliases: ["s"],
  description: "List or load sessions, or save this one as a JSON file",
  args: {
    action: { type: "string", choices: ["list", "tree", "load", "save"], default: "list" },
    target: { type: "string" },
  },
  async handler({ action, target }, ctx) {
    const session = services.get("session");
    if (action === "save" && target) await confirmReplacing(target, ctx);
    if (action === "save") return ctx.continue(`Wrote ${await session.save(target ?? undefined)}`);
    if (action !== "load" || !target?.endsWith(".json"))
      return await resume(action === "load" ? target : null, ctx);
    session.reset();
    return ctx.continue(`Loaded ${await session.load(target)} messages into a new session.`);
  },
});

defineCommand({
  name: "rename",
  description: "Give the session a title",
  usage: "<title>",
  handler({ raw }, ctx) {
    if (raw.length === 0) return ctx.fail("usage: /rename <title>");
    services.get("session").rename(raw.join(" "));
    return ctx.continue(`The title is now: ${raw.join(" ")}`);
  },
});

defineCommand({
  name: "fork",
  aliases: ["f!"],
  description: "Go on in a copy of the session",
  usage: "[title]",
  handler({ raw }, ctx) {
    const session = services.get("session");
    const { id, title } = session.info();
    session.fork();
    session.rename(raw.join(" ") || `${title ?? "Fork"} (from ${id})`);
    return ctx.continue(`This is now ${session.info().id}. /resume ${id} goes back.`);
  },
});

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
  showRows(ctx, (await session.list()).map(row), "No saved sessions.");
}

function row({ id, title, updated, messages, current }: Ork.SavedSession, place: number) {
  const when = new Date(updated).toLocaleString("sv").slice(0, 16);
  return { n: `${place + 1}${current ? "*" : ""}`, updated: when, id, messages, title };
}

/** Each fork stands under the session that it came from. */
function tree(all: Ork.SavedSession[]): object[] {
  const ids = new Set(all.map(({ id }) => id));
  const forks = Map.groupBy(all.entries(), ([, { parent }]) => (parent && ids.has(parent) ? parent : null));
  const below = (parent: string | null, depth: number): object[] =>
    (forks.get(parent) ?? []).flatMap(([place, each]) => [
      { ...row(each, place), id: depth > 0 ? `${"  ".repeat(depth - 1)}└ ${each.id}` : each.id },
      ...below(each.id, depth + 1),
    ]);
  return below(null, 0);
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
  description: "List, load or delete sessions, or save this one as a JSON file",
  args: {
    action: { type: "string", choices: ["list", "tree", "load", "save", "delete"], default: "list" },
    target: { type: "string" },
  },
  async handler({ action, target }, ctx) {
    const session = services.get("session");
    if (action === "tree") return showRows(ctx, tree(await session.list()), "No saved sessions.");
    if (action === "delete") {
      if (!target) return ctx.fail("usage: /session delete <number or id>");
      const { id, title } = await session.delete(target);
      return ctx.continue(`Deleted ${id}: ${title}`);
    }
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
  description: "Give the session a title, which keeps it from being pruned",
  usage: "<title>",
  handler({ raw }, ctx) {
    if (raw.length === 0) return ctx.fail("usage: /rename <title>");
    services.get("session").rename(raw.join(" "));
    services.get("session").setState("named", "yes");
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
    session.setState("forked_from", id);
    session.setState("named", raw.length > 0 ? "yes" : null);
    session.rename(raw.join(" ") || `${title ?? "Fork"} (from ${id})`);
    return ctx.continue(`This is now ${session.info().id}. /resume ${id} goes back.`);
  },
});

// Taking back what the assistant did. An edit that the user made since is never overwritten.

import { showRows } from "../lib/tables.ts";
import { addNote, turnStarts } from "../lib/turns.ts";

const checkpoints = () => services.get("checkpoints");

async function restore(which: Parameters<Ork.Checkpoints["restore"]>[0]): Promise<string[]> {
  const { restored, kept, shellRan } = await checkpoints().restore(which);
  return [
    ...restored.map((path) => `Restored ${path}`),
    ...kept.map((path) => `Left ${path} as it is: it has changed since the assistant wrote it`),
    ...(shellRan ? ["A shell command ran too. What it changed cannot be restored; /diff may show it."] : []),
  ];
}

defineCommand({
  name: "undo",
  description: "Put back the files that the last turn changed",
  args: { yes: { type: "boolean", description: "Do not ask first" } },
  async handler({ yes }, ctx) {
    const turns = await checkpoints().list();
    const last = turns.find((turn) => turn.files.length > 0) ?? turns[0];
    if (!last) return ctx.continue("There is nothing to undo.");
    if (!yes && last.files.length > 0) {
      ctx.writeBlock({ kind: "diff", text: await checkpoints().diff({ since: last.at }) });
      if (!(await ctx.prompt({ type: "confirm", message: "Undo these changes?" })))
        return ctx.fail("nothing was undone; /undo --yes does not ask");
    }
    const report = (await restore({ since: last.at, dropsKept: true })).join("\n");
    await addNote(`The user ran /undo:\n${report}`);
    return ctx.continue(report);
  },
});

defineCommand({
  name: "rewind",
  description: "Drop the last turns from the conversation, and put back their files",
  args: { turns: { type: "number", min: 1, default: 1 }, keepFiles: { type: "boolean" } },
  async handler({ turns, keepFiles }, ctx) {
    const session = services.get("session");
    const messages = session.messages();
    const dropped = turnStarts(messages).slice(-Math.floor(turns));
    if (dropped[0] === undefined) return ctx.continue("There is no turn to drop.");
    const since = Date.parse(messages[dropped[0]]?.timestamp ?? "");
    const report = keepFiles || Number.isNaN(since) ? [] : await restore({ since, dropsKept: true });
    session.truncate(dropped[0]);
    return ctx.continue(
      [`Dropped ${dropped.length} ${dropped.length === 1 ? "turn" : "turns"}.`, ...report].join("\n"),
    );
  },
});

defineCommand({
  name: "checkpoint",
  aliases: ["cp!"],
  description: "List, show or take back the session's file changes",
  args: {
    action: { type: "string", choices: ["list", "diff", "restore"], default: "list" },
    path: { type: "string" },
  },
  async handler({ action, path }, ctx) {
    if (action === "diff")
      return ctx.writeBlock({
        kind: "diff",
        text: (await checkpoints().diff({ path: path ?? undefined })) || "No changes.",
      });
    if (action === "restore")
      return path
        ? ctx.continue((await restore({ path })).join("\n") || `${path} has no checkpoint.`)
        : ctx.fail("name the file to restore");
    const rows = (await checkpoints().list()).map(({ at, files, shellRan }) => ({
      time: new Date(at).toTimeString().slice(0, 8),
      shell: shellRan ? "ran" : "",
      files: files.join(" "),
    }));
    showRows(ctx, rows, "No checkpoints. Each turn that changes files makes one.");
  },
});

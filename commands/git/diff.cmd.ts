import { requireRepository } from "../lib/changes.ts";
import { git } from "../lib/shell.ts";

defineCommand({
  name: "diff",
  description: "Show the changes that are not committed",
  args: { staged: { type: "boolean", description: "Only those that are staged" } },
  async handler({ staged }, ctx) {
    await requireRepository();
    const text = (await git("diff", "--staged")) + (staged ? "" : await git("diff"));
    const untracked = staged
      ? []
      : (await git("status", "--porcelain")).split("\n").filter((line) => line.startsWith("??"));
    if (text) ctx.writeBlock({ kind: "diff", text });
    return ctx.continue(
      untracked.map((line) => `Untracked: ${line.slice(3)}`).join("\n") || (text ? "" : "No changes."),
    );
  },
});

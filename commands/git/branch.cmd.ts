import { agreedGit, git } from "../lib/shell.ts";

defineCommand({
  name: "branch",
  description: "Show the branch, or switch to one, creating it if need be",
  args: { name: { type: "string" } },
  async handler({ name }, ctx) {
    const [head = "", ...changes] = (await git("status", "--porcelain", "--branch", "--untracked-files=no"))
      .trimEnd()
      .split("\n");
    if (!name) return ctx.continue(head.replace("## ", ""));
    if (name.startsWith("-")) return ctx.fail(`${name} is not a branch's name`);
    if (changes.length > 0)
      return ctx.fail("there are changes that are not committed; commit or stash them first");
    await agreedGit("switch", name).catch((error) =>
      String(error).includes("invalid reference")
        ? agreedGit("switch", "--create", name)
        : Promise.reject(error),
    );
    return ctx.continue(`On ${name}.`);
  },
});

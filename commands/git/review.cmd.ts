import { git } from "../lib/shell.ts";
import { showAnswer } from "../lib/turns.ts";

defineAsyncCommand({
  name: "review",
  aliases: ["security-review", "passes"],
  description: "Review the staged changes, else the unstaged ones; or a commit or file",
  args: {
    target: { type: "string", default: "staged", description: "A commit, a range or a path" },
    lens: { type: "string[]", description: "correctness, security, style" },
    passes: { type: "number", min: 1, max: 5, default: 1 },
  },
  async dispatch({ lens, ...given }, ctx) {
    const isCount = /^\/passes\b/i.test(ctx.command.rawInput) && /^[1-5]$/.test(given.target);
    const { target, passes } = isCount ? { target: "staged", passes: Number(given.target) } : given;
    const isCommit =
      target !== "staged" &&
      (await git("log", "-1", "--end-of-options", target, "--").then(Boolean, () => false));
    const lenses = ctx.command.rawInput.startsWith("/security")
      ? ["security"]
      : lens.flatMap((each) => each.split(","));
    const input = {
      lenses,
      passes,
      ...(isCommit ? { commit: target } : { files: target === "staged" ? [] : [target] }),
    };
    services.get("script-host").runCrewAsync("code-review", input, { exclusive: true, foreground: true });
  },
  completed: showAnswer,
});

import { landed, launch } from "./lib/launch.ts";
import { parseBatchesLine, parseSpecLine } from "./lib/lines.ts";

defineAsyncCommand({
  name: "dev-spec",
  aliases: ["dev-change"],
  description: "Turn a request into a spec, or into a brief for a bug, a refactor or a speed-up",
  usage: '<code> [bug|refactor|perf] [--run "command"] [text|file.md|#issue]',
  dispatch: (_args, ctx) => launch(ctx, "dev-spec", parseSpecLine(ctx.command.text)),
  completed: landed,
});

defineAsyncCommand({
  name: "dev-plan",
  description: "Cut a spec into batches, each with its tests and files",
  args: {
    code: { type: "string", description: "A feature's code, or the path of its spec" },
    replace: { type: "boolean", description: "Replace the plan that is there" },
  },
  dispatch: (args, ctx) => launch(ctx, "dev-plan", args),
  completed: landed,
});

defineAsyncCommand({
  name: "dev-batches",
  aliases: ["dev-implement", "dev-verify"],
  description: "Carry out a plan, tests first, with an audit and a commit for each batch",
  usage: "[code] [F<n>] [--concurrency 1-4] [--close] [--pr] [--audit] [--gate-only] [— correction: text]",
  dispatch(_args, ctx) {
    const { rawInput, text } = ctx.command;
    const onlyAudits = /^\s*\/dev-verify/i.test(rawInput) && !text.includes("--audit");
    const input = parseBatchesLine(onlyAudits ? text.replace(/\bF\d+\b/i, "$& --audit") : text);
    if (onlyAudits && !input.batch)
      return ctx.fail("usage: /dev-verify <code> F<n> [fast|full|resume] [--gate-only]");
    return input.audit
      ? launch(ctx, "dev-verify", { ...input, plan: input.code })
      : launch(ctx, "dev-batches", input);
  },
  completed: landed,
});

defineAsyncCommand({
  name: "dev-learn",
  description: "Propose guidelines from the gaps that audits keep finding",
  args: {
    axis: { type: "string", description: "Only this axis, such as Test" },
    list: { type: "boolean", description: "Show the gaps that are not yet treated" },
    accept: { type: "string[]", description: "Print the patch of these proposals" },
    refuse: { type: "string[]", description: "Drop these proposals" },
  },
  dispatch: (args, ctx) => launch(ctx, "dev-learn", args),
  completed: landed,
});

defineAsyncCommand({
  name: "init-verifiers",
  description: "Write a verification skill for each zone of the project that has none",
  dispatch: (_args, ctx) => launch(ctx, "init-verifiers", {}),
  completed: landed,
});

defineAsyncCommand({
  name: "verify",
  description: "Follow the verification skills and report. It fixes nothing",
  args: { zone: { type: "string" } },
  dispatch: (args, ctx) => launch(ctx, "verify", args),
  completed: landed,
});

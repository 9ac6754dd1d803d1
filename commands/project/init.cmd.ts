import { showAnswer, startTurn } from "../lib/turns.ts";

const PROMPT = `Write AGENTS.md for this project: what it is, its layout, the commands to build, test and lint it, and its conventions.
Take the facts from its manifests, CI and README. Keep every rule of an existing AGENTS.md, CLAUDE.md or ORCA.md. Keep it under 60 lines.`;

defineAsyncCommand({
  name: "init",
  description: "Have the assistant write AGENTS.md for this project",
  dispatch: (_args, ctx) => startTurn(ctx, { prompt: PROMPT }),
  completed: showAnswer,
});

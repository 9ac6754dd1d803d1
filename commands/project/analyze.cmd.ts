import { showAnswer } from "../lib/turns.ts";

defineAsyncCommand({
  name: "analyze",
  description: "Index the code, then describe its packages and how they depend on each other",
  args: {
    raw: { type: "boolean", description: "Only the facts, with no model" },
    rebuild: { type: "boolean", description: "Parse every file again" },
    parallel: { type: "number", min: 1, max: 64, default: 4, description: "Packages to sum up at once" },
  },
  dispatch({ raw, rebuild, parallel }) {
    const input = { raw, rebuild, parallel };
    services.get("script-host").runCrewAsync("code-analysis", input, { exclusive: true, foreground: true });
  },
  completed: showAnswer,
});

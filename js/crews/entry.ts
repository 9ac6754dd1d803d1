// Runs a crew file: evaluates it, takes the route that it calls for, and finds its result.

import { currentScope, handle } from "../bridge.ts";
import { asText } from "../console.ts";
import { errors, messageOf, misuse } from "../errors.ts";
import { loadEntry } from "../modules.ts";
import { keepReadings, type Reading } from "../readings.ts";
import { installTesting } from "../testing/runner.ts";
import { listTools } from "../tools.ts";
import { Crew } from "./crew.ts";
import { type DeclarativeOptions, runDeclarative } from "./declarative.ts";

/** `Crew` in src/scripts/crews.rs. */
interface Request extends DeclarativeOptions {
  url: string;
  inputs?: unknown;
  mayBeDeclarative: boolean;
  validates: boolean;
  mocks: boolean;
  /** In a journaled run: the batches that are on record. */
  readings?: Reading[][];
}

function checkTools(crew: Crew): void {
  for (const { name: agentName, spec } of [...crew.agents, ...crew.spec.tasks]) {
    const named = spec.tools.filter((tool) => typeof tool === "string");
    const availableTools = listTools(named).map((tool) => tool.name);
    const known = availableTools.map((tool) => tool.toLowerCase());
    const toolNames = named.filter((tool) => !known.includes(tool.toLowerCase()));
    if (toolNames.length === 0) continue;
    const message = `${agentName} names the unknown tool ${toolNames.join(", ")}; \`ork run --list-tools\` lists them`;
    throw Object.assign(new errors.UnknownToolError(message, { agentName, toolNames, availableTools }), {
      name: "UnloadableScriptError",
    });
  }
}

/** The host reads JSON to a depth of 127, and wraps a result in a few levels of its own. */
const MAX_RESULT_DEPTH = 120;
const AS_TEXT = "the result is given as text, as";

function depthOf(json: string): number {
  let [depth, deepest] = [0, 0];
  for (const bracket of json.replace(/\\./g, "").replace(/"[^"]*"|[^"[\]{}]+/g, "")) {
    depth += bracket === "[" || bracket === "{" ? 1 : -1;
    deepest = Math.max(deepest, depth);
  }
  return deepest;
}

function finished(value: unknown): object {
  try {
    const json = JSON.stringify(value ?? null);
    if (json === undefined) throw new Error(`it is a ${typeof value}`);
    if (typeof value === "object" && depthOf(json) > MAX_RESULT_DEPTH)
      return { result: json, summary: json, note: `${AS_TEXT} it nests more than ${MAX_RESULT_DEPTH} deep` };
    return { result: value ?? null, summary: typeof value === "string" ? value : value == null ? "" : json };
  } catch (error) {
    return {
      result: asText(value),
      summary: asText(value),
      note: `${AS_TEXT} it is not JSON: ${messageOf(error)}`,
    };
  }
}

async function route(request: Request): Promise<object> {
  const entry = await loadEntry(request.url);
  // With a top-level await, Orkeon keeps the file's own names local.
  const crew = entry.topLevelAwait && !request.validates ? globalThis.crew : entry.crew;
  if (request.validates) {
    await entry.completion;
    const crews = [crew, ...(Crew.dryRuns ?? [])].filter((each) => each instanceof Crew);
    if (crews.length === 0) throw misuse("the script leaves no built crew in `crew`, and runs none");
    crews.forEach(checkTools);
    return {};
  }
  const completion = await entry.completion;
  if (!(crew instanceof Crew) || crew.hasRun)
    return finished(
      completion === undefined || completion === crew
        ? await (entry.result ?? globalThis.result)
        : completion,
    );
  if (request.mayBeDeclarative && entry.assignsGlobalCrew && crew.spec.tasks.length > 0) {
    checkTools(crew);
    return { ...finished(await runDeclarative(crew, request)), declarative: true };
  }
  const { output, tasks } = await crew.run();
  return {
    result: {
      crewName: crew.name,
      finalOutput: output,
      tasks: tasks.map(({ name, durationMs }) => ({ name, durationMs })),
    },
    summary: output,
  };
}

handle("crew.run", async (request: Request) => {
  if (request.readings) keepReadings(request.readings.flat());
  globalThis.inputs = request.inputs;
  if (request.mocks) installTesting();
  if (request.validates) Crew.dryRuns = [];
  const scope = currentScope();
  const outcome = await route(request);
  await scope.drain();
  return outcome;
});

// `stateGraph`.

import { checksOf, misuse } from "./errors.ts";
import { native } from "./native.ts";
import { bounded } from "./time.ts";

export const START = "__START__";
export const END = "__END__";

const check = checksOf("stateGraph");

const PRESETS: Record<string, Ork.GraphLimits> = {
  Strict: { maxTransitions: 50, maxStateVisits: 3, maxRetryCycles: 1, maxTotalDurationSeconds: 30 },
  Default: { maxTransitions: 200, maxStateVisits: 10, maxRetryCycles: 5, maxTotalDurationSeconds: 300 },
  Permissive: {
    maxTransitions: 1000,
    maxStateVisits: 100,
    maxRetryCycles: 50,
    maxTotalDurationSeconds: 1800,
  },
};

function* faults<State>({ nodes, edges }: Ork.GraphDefinition<State>): Generator<string> {
  const names = Object.keys(nodes);
  if (!edges[START]) yield "no edge leaves START";
  for (const [from, to] of Object.entries(edges)) {
    if (from !== START && !Object.hasOwn(nodes, from))
      yield `an edge leaves "${from}", which is not a declared node`;
    if (typeof to !== "function" && to !== END && !Object.hasOwn(nodes, to))
      yield `an edge leads to "${to}", which is not a declared node`;
  }
  // A plain edge leads to one place, and a function may lead to any.
  const fromStart = new Set<unknown>([START]);
  for (const step of fromStart) if (typeof step === "string" && edges[step]) fromStart.add(edges[step]);
  const isOpen = [...fromStart].some((step) => typeof step === "function");
  const leadingTo = Map.groupBy(Object.keys(edges), (from) => {
    const to = edges[from];
    return typeof to === "function" ? END : String(to);
  });
  const mayEnd = new Set([END]);
  for (const step of mayEnd) for (const from of leadingTo.get(step) ?? []) mayEnd.add(from);
  for (const name of names) {
    if (typeof nodes[name] !== "function") yield `the node "${name}" is not a function`;
    if (!isOpen && !fromStart.has(name)) yield `the node "${name}" is unreachable from START`;
    if (!edges[name]) yield `the node "${name}" has no outgoing edge`;
    else if (!mayEnd.has(name)) yield `the node "${name}" has no path to END`;
  }
}

export function stateGraph<State>(definition: Ork.GraphDefinition<State>): Ork.StateGraph<State> {
  const { name = "graph", graphConfig = {} } = definition;
  const nodes = check.object("nodes", definition.nodes);
  const edges = check.object("edges", definition.edges);
  const found = [...faults(definition)];
  if (found.length > 0) throw misuse(`stateGraph "${name}": ${found.join("; ")}`);
  const preset =
    graphConfig.circuitBreakerPreset &&
    PRESETS[check.oneOf("circuitBreakerPreset", graphConfig.circuitBreakerPreset, Object.keys(PRESETS))];
  const limits: Ork.GraphLimits = { maxTransitions: 200, ...preset, ...graphConfig };
  const hold = (key: keyof Ork.GraphLimits, count: number) => {
    if (count > (limits[key] ?? Infinity))
      throw new Error(`stateGraph "${name}" went past its ${key} of ${limits[key]}`);
  };

  async function* runStream(initial: State) {
    const [visits, seconds] = [new Map<string, number>(), limits.maxTotalDurationSeconds];
    const deadline = seconds && native.now() + seconds * 1000;
    let state = initial;
    let fromNode = START;
    let reentries = 0;
    for (let transitions = 1; ; transitions++) {
      const edge = edges[fromNode];
      const toNode = String(typeof edge === "function" ? await edge(state) : edge);
      if (fromNode !== START) yield { fromNode, toNode: toNode === END ? "END" : toNode, state };
      if (toNode === END) return state;
      const node = Object.hasOwn(nodes, toNode) && nodes[toNode];
      if (!node)
        throw new Error(
          `stateGraph "${name}": the edge from "${fromNode}" chose "${toNode}", which is not a declared node`,
        );
      const visit = (visits.get(toNode) ?? 0) + 1;
      visits.set(toNode, visit);
      reentries += Number(visit > 1);
      hold("maxTransitions", transitions);
      hold("maxStateVisits", visit);
      hold("maxRetryCycles", reentries);
      state = await (deadline
        ? bounded({ kind: "step", name }, { timeout: Math.max(deadline - native.now(), 0) }, () =>
            node(state),
          )
        : node(state));
      fromNode = toNode;
    }
  }

  async function run(initial: State): Promise<State> {
    let last = initial;
    for await (const { state } of runStream(initial)) last = state;
    return last;
  }

  return { name, run, runStream };
}

// The order of a plan's batches.

import { isUnder } from "./paths.ts";

export interface Node {
  id: string;
  dependsOn: string[];
}

function cycleIn(nodes: Node[]): string[] | undefined {
  const cleared = new Set<string>();
  const visit = (id: string, path: string[]): string[] | undefined => {
    if (path.includes(id)) return [...path.slice(path.indexOf(id)), id];
    if (cleared.has(id)) return;
    for (const next of nodes.find((node) => node.id === id)?.dependsOn ?? []) {
      const cycle = visit(next, [...path, id]);
      if (cycle) return cycle;
    }
    cleared.add(id);
  };
  return nodes.map(({ id }) => visit(id, [])).find(Boolean);
}

export function orderFaults(nodes: Node[]): string[] {
  const ids = nodes.map((node) => node.id);
  const cycle = cycleIn(nodes);
  return [
    ...ids.filter((id, at) => ids.indexOf(id) < at).map((id) => `there are two batches named ${id}`),
    ...nodes.flatMap(({ id, dependsOn }) =>
      dependsOn
        .filter((other) => !ids.includes(other))
        .map((other) => `${id} depends on ${other}, which is no batch`),
    ),
    ...(cycle ? [`the batches depend on each other in a cycle: ${cycle.join(" → ")}`] : []),
  ];
}

/** The ready batches that can run together: their paths are disjoint, and one with no paths runs alone. */
export function nextWave<T extends Node & { paths: string[] }>(open: T[], done: string[], size: number): T[] {
  const overlap = (a: T, b: T) =>
    a.paths.length === 0 ||
    b.paths.length === 0 ||
    a.paths.some((one) => b.paths.some((other) => isUnder(one, other) || isUnder(other, one)));
  const wave: T[] = [];
  for (const batch of open.filter(({ dependsOn }) => dependsOn.every((id) => done.includes(id))))
    if (wave.length < size && !wave.some((other) => overlap(batch, other))) wave.push(batch);
  return wave;
}

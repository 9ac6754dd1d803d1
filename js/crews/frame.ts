// Where a piece of work stands: inside which agents, and under which budgets.
// The host counts tokens and tool calls (src/budget.rs). Time, depth and spawns are counted here.

import { currentScope, type Scope, type ScopeOptions } from "../bridge.ts";
import { log } from "../console.ts";
import { errors, misuse } from "../errors.ts";
import { bounded, expireAfter, parseDuration } from "../time.ts";
import type { Agent } from "./agent.ts";

/** `wallTime` is in milliseconds. */
export type Limits = { [Key in keyof Ork.Budget]?: number };

interface Allowance extends Limits {
  /** The length of the chain of agents where the budget begins. */
  startDepth: number;
  spawned: number;
}

export interface Frame {
  agents: Agent[];
  allowances: Allowance[];
}

const DEFAULTS = {
  procedural: { toolCalls: 15, tokens: 16_000, wallTime: 300_000, delegationDepth: 2, spawnedAgents: 3 },
  declarative: { toolCalls: 50, delegationDepth: 4, spawnedAgents: 10 },
};
const KEYS = ["toolCalls", "tokens", "contextTokens", "wallTime", "delegationDepth", "spawnedAgents"];

const frames = new WeakMap<Scope, Frame>();

export function currentFrame(): Frame {
  for (let scope: Scope | undefined = currentScope(); scope; scope = scope.parent) {
    const frame = frames.get(scope);
    if (frame) return frame;
  }
  return { agents: [], allowances: [] };
}

/** With no valid key, nothing is enforced. */
export function readBudget(
  given: Ork.Budget | undefined,
  route: keyof typeof DEFAULTS,
  isStrict: boolean,
): Limits | undefined {
  const valid: Limits = {};
  for (const [key, value] of Object.entries(given ?? {}).filter(([, value]) => value !== undefined)) {
    const number = key === "wallTime" ? parseDuration(value, 1000) : value;
    const least = key === "delegationDepth" || key === "spawnedAgents" ? 0 : 1;
    if (KEYS.includes(key) && typeof number === "number" && number >= least)
      Reflect.set(valid, key, Math.floor(Math.min(number, 2 ** 50)));
    else {
      const fault = `the budget's ${key} cannot be ${JSON.stringify(value)}; its keys are ${KEYS.join(", ")}`;
      if (isStrict) throw misuse(fault);
      // Orkeon skips it here, and its scripts must still run.
      if (value !== null) log.warn(`${fault}. It is skipped`);
    }
  }
  if (Object.keys(valid).length === 0) return undefined;
  return { ...DEFAULTS[route], ...(valid.contextTokens && { tokens: undefined }), ...valid };
}

function exhausted(
  dimension: "wallTime" | "delegationDepth" | "spawnedAgents",
  what: string,
  limit: string | number,
) {
  return new errors.BudgetExhaustedError(`${what} budget exhausted: the budget's ${dimension} is ${limit}`, {
    dimension,
  });
}

export function chargeSpawn(frame: Frame): void {
  const full = frame.allowances.find(({ spawned, spawnedAgents = Infinity }) => spawned >= spawnedAgents);
  if (full) throw exhausted("spawnedAgents", "Spawn", full.spawned);
  for (const allowance of frame.allowances) allowance.spawned++;
}

interface Entering extends Ork.RunOptions {
  outer: Frame;
  agent?: Agent;
  limits?: Limits;
}

export async function enter<T>(
  scope: ScopeOptions,
  { outer, agent, limits, ...options }: Entering,
  work: (frame: Frame, scope: Scope) => Promise<T>,
): Promise<T> {
  const own = limits ? [{ ...limits, startDepth: outer.agents.length + 1, spawned: 0 }] : [];
  const frame = {
    agents: agent ? [...outer.agents, agent] : outer.agents,
    allowances: [...outer.allowances, ...own],
  };
  const deep = frame.allowances.find(
    ({ startDepth, delegationDepth = Infinity }) => frame.agents.length - startDepth > delegationDepth,
  );
  if (deep) throw exhausted("delegationDepth", "Delegation", deep.delegationDepth ?? 0);
  return await bounded({ ...scope, budget: limits, agentId: agent?.id }, options, (opened) => {
    frames.set(opened, frame);
    const wallTime = limits?.wallTime;
    if (wallTime) expireAfter(wallTime, () => exhausted("wallTime", "Wall-time", `${wallTime / 1000} s`));
    return work(frame, opened);
  });
}

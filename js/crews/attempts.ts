// Runs one agent: its attempts, and what `onError` makes of those that fail.

import { asText } from "../console.ts";
import { errors } from "../errors.ts";
import type { Owner } from "../llm/client.ts";
import { milliseconds, sleep } from "../time.ts";
import type { Agent } from "./agent.ts";
import { agentContext } from "./context.ts";
import type { Crew } from "./crew.ts";
import { enter, type Frame, readBudget } from "./frame.ts";
import { describeFailure } from "./recovery.ts";

export interface Assignment extends Ork.DelegateOptions {
  outer: Frame;
  /** For a child. Several children may be one agent at once. */
  instance?: { id: string; transcript: NonNullable<Owner["transcript"]> };
  /** In the body's place. */
  work?: (ctx: Ork.AgentContext) => Promise<unknown>;
}

type Outcome = { value: unknown } | { retryIn: number };

export function refuseRecursion(agent: Agent, outer: Frame): void {
  if (outer.agents.includes(agent))
    throw new errors.RecursiveAgentInvocationError(`${agent.name} cannot run itself`, {
      agentName: agent.name,
    });
}

export async function runAgent(
  crew: Crew,
  agent: Agent,
  input: unknown,
  assignment: Assignment,
): Promise<unknown> {
  const { outer, instance, work, signal, timeout } = assignment;
  const { body, state, onError, workingRoot, maxIterations } = agent.spec;
  refuseRecursion(agent, outer);
  const perform = async (ctx: Ork.AgentContext) => {
    if (work ?? body) return await (work ? work(ctx) : body?.(input as never, ctx as never));
    // An agent with no body has only its role to go by.
    return input === undefined
      ? null
      : (await ctx.llm.act(asText(input), { system: agent.persona, maxIterations, quiet: true })).output;
  };
  const limits = readBudget(assignment.budget, "procedural", true);
  return await enter(
    { kind: "agent", name: agent.name, workingRoot },
    { outer, agent, limits, signal, timeout },
    async (frame, scope) => {
      const tryOnce = async (attempt: number): Promise<Outcome> => {
        const ctx = agentContext(
          crew,
          agent,
          frame,
          typeof state === "function" ? await state() : (state ?? {}),
          instance,
        );
        try {
          return { value: await perform(ctx) };
        } catch (error) {
          const action =
            scope.cancelled || work
              ? undefined
              : await onError?.(describeFailure(error, attempt, agent), ctx as never);
          if (action?.kind === "fallback") return { value: action.value };
          if (action?.kind === "retry" && attempt < (action.max ?? Infinity))
            return { retryIn: milliseconds(action.delay ?? 0) };
          throw error;
        }
      };
      for (let attempt = 1; ; attempt++) {
        const outcome = await (instance || work ? tryOnce(attempt) : agent.turn.run(() => tryOnce(attempt)));
        if ("value" in outcome) return outcome.value ?? null;
        await sleep(outcome.retryIn);
      }
    },
  );
}

// The `ctx` of an agent's body, and the smaller one of a crew's hooks.

import { callSync, currentScope } from "../bridge.ts";
import { log } from "../console.ts";
import { errors, misuse } from "../errors.ts";
import { LlmClient, type Owner } from "../llm/client.ts";
import { locks, memo, Semaphore } from "../time.ts";
import { tools } from "../tools.ts";
import { signalOf } from "../web/abort.ts";
import { type Agent, AgentBuilder } from "./agent.ts";
import { type Assignment, runAgent } from "./attempts.ts";
import { Brood } from "./children.ts";
import type { Crew } from "./crew.ts";
import { chargeSpawn, type Frame } from "./frame.ts";
import { Queue, Topic } from "./sharing.ts";
import { Stages } from "./stages.ts";
import { type BuiltTool, delegatingTool } from "./tool.ts";

export function crewContext(
  crew: Crew,
  frame: Frame,
  agent?: Agent,
  owner: Owner = { name: crew.name },
): Ork.CrewContext {
  const { name, has, findByName, findById, findByRole, lock } = crew;
  return {
    llm: new LlmClient(owner),
    log,
    signal: signalOf(currentScope()),
    crew: { name, has, findByName, findById, findByRole, lock },
    memory: { crew: crew.memory },
    events: {
      topic<T>(name: string, options?: Ork.EventOptions & { mode?: string }) {
        const create = () => new Topic(options?.mode === "parallel", new Stages(crew.spec, name));
        return memo(crew.topics, name, create).declare(options?.schema) as Ork.Topic<T>;
      },
      queue<T>(name: string, options?: Ork.EventOptions) {
        const create = () => new Queue(name, new Stages(crew.spec, name));
        return memo(crew.queues, name, create).declare(options?.schema) as Ork.Queue<T>;
      },
    },
    delegate: async <T>(to: Ork.Agent | string, input?: unknown, options?: Ork.DelegateOptions) =>
      (await runAgent(crew, crew.member(to), input, { ...options, outer: frame })) as T,
    send: (to, message) => crew.member(to).inbox.push(message),
    broadcast(message) {
      for (const other of crew.agents) if (other !== agent) other.inbox.push(message);
    },
    receive: <T>(options?: { timeout?: Ork.Duration }) => (agent ?? crew).inbox.pop(options) as Promise<T>,
  };
}

export function mountsText(): string {
  const mounts = callSync<[name: string, rights: string][]>("runtime.mounts");
  return ["The folders that you can reach:", ...mounts.map(([name, rights]) => `- ${name} (${rights})`)].join(
    "\n",
  );
}

function spawnTool(others: Agent[], start: (name: string, input: string) => Promise<string>): BuiltTool {
  const description = `Gives a task to another agent, and returns its report. The agents:\n${others.map((each) => `${each.name}: ${each.role}`).join("\n")}`;
  const fields = { agent: { enum: others.map((each) => each.name) }, input: {} };
  return delegatingTool({ name: "spawn_agent", description, access: "edit" }, fields, ({ agent, input }) =>
    start(agent, input),
  );
}

export function agentContext(
  crew: Crew,
  agent: Agent,
  frame: Frame,
  seed: object,
  instance: Assignment["instance"],
): Ork.AgentContext {
  const brood = new Brood();
  const changes = new Semaphore();
  const scope = currentScope();
  const others = () => crew.agents.filter((each) => !frame.agents.includes(each));
  const start = (name: string, input: unknown) =>
    crew.children.start(name, input, frame, instance !== undefined);
  const owner: Owner = {
    name: agent.name,
    choices: agent.spec.choices,
    transcript: instance?.transcript,
    names: agent.spec.tools.length > 0,
    tools: () => [
      ...agent.spec.tools,
      ...(others().length > 0 ? [spawnTool(others(), (name, input) => start(name, input).done)] : []),
    ],
    children: {
      possible: () => crew.agents.length > 1,
      news: (waits) => brood.news(waits),
      stop: () => brood.stop(),
    },
  };
  let state = seed as Record<string, unknown>;
  const stateWith: Ork.AgentContext["stateWith"] = (change) =>
    changes.run(async () => {
      state = await change(state);
      return state;
    });
  const refuse = (_: unknown, key: string | symbol): never => {
    throw new errors.StateMutationOutsideWithError(
      `ctx.state changes only through ctx.state.with, so ${String(key)} cannot be set`,
      { propertyName: String(key) },
    );
  };
  const own = {
    stateWith,
    lock: locks(),
    memory: { crew: crew.memory, agent: agent.memory },
    tools,
    instanceId: instance?.id,
    get state() {
      const get = (target: object, key: string | symbol) =>
        key === "with" ? stateWith : Reflect.get(target, key);
      return new Proxy(Object(state), {
        get,
        set: refuse,
        deleteProperty: refuse,
      }) as Ork.AgentContext["state"];
    },
    set state(_) {
      refuse(state, "state");
    },
    get fileSystem() {
      return { prompt: mountsText() };
    },
    spawn(builder: { build(): Ork.Agent }) {
      if (!(builder instanceof AgentBuilder))
        throw misuse("ctx.spawn expects an agentBuilder() that has not been built");
      const spawned = builder.build();
      if (spawned.name === agent.name)
        throw new errors.RecursiveAgentInvocationError(`${agent.name} cannot spawn itself`, {
          agentName: agent.name,
        });
      chargeSpawn(frame);
      crew.add(spawned);
      return spawned;
    },
    spawnBackground(name: string, input?: unknown) {
      // Under the agent, not under a tool call that ends at once.
      const child = scope.run(() => start(name, input));
      brood.adopt(child);
      return { id: child.number, agent: child.agent.name };
    },
  } satisfies Omit<Ork.AgentContext, Exclude<keyof Ork.CrewContext, "memory">>;
  return Object.defineProperties(
    crewContext(crew, frame, agent, owner),
    Object.getOwnPropertyDescriptors(own),
  ) as Ork.AgentContext;
}

// A built crew, and its procedural run: each agent's body in turn.

import { asText, log } from "../console.ts";
import { checksOf, errors, messageOf } from "../errors.ts";
import { emitted, locks } from "../time.ts";
import { Agent } from "./agent.ts";
import { runAgent } from "./attempts.ts";
import { Instances } from "./children.ts";
import { crewContext } from "./context.ts";
import { currentFrame, enter, readBudget } from "./frame.ts";
import { Memory } from "./memory.ts";
import { Queue, type Topic } from "./sharing.ts";
import type { Declarations } from "./stages.ts";
import type { Task } from "./task.ts";

export interface CrewSpec extends Declarations {
  goal?: string;
  agents: Agent[];
  tasks: Task[];
  process: Ork.Process;
  manager?: Agent;
  budget?: Ork.Budget;
  permissions?: readonly string[];
  onStart?: (ctx: Ork.CrewContext) => unknown;
  onComplete?: (ctx: Ork.CrewContext, result: Ork.CrewResult) => unknown;
  onError?: (ctx: Ork.CrewContext, message: string) => unknown;
  remembers?: boolean;
  plans?: boolean;
  verbose?: boolean;
  maxRpm?: number;
  concurrency: number;
  maxInstances: number;
}

const check = checksOf("crew");

export class Crew implements Ork.Crew {
  /** Under `--validate`: the crews that the script asked to run, which do not. */
  static dryRuns?: Crew[];

  readonly name: string;
  readonly lock = locks();
  readonly memory: Memory = new Memory(() => ({
    scope: `crew:${this.name}`,
    remembers: this.spec.remembers,
  }));
  readonly inbox = new Queue<unknown>("inbox");
  readonly topics = new Map<string, Topic<unknown>>();
  readonly queues = new Map<string, Queue<unknown>>();
  readonly children: Instances;
  hasRun = false;
  readonly #agents = new Map<string, Agent>();

  constructor(readonly spec: CrewSpec) {
    [this.name, this.children] = [spec.name, new Instances(this)];
    for (const agent of spec.agents) this.add(agent);
  }

  get agents(): Agent[] {
    return [...this.#agents.values()];
  }

  findByName = (name: string) => this.#agents.get(name);
  findById = (id: string) => this.agents.find((agent) => agent.id === id);
  findByRole = (role: string) => this.agents.filter((agent) => agent.role === role);
  has = (agent: Ork.Agent | string) =>
    typeof agent === "string" ? this.#agents.has(agent) : this.#agents.get(agent.name) === agent;
  instances = () => this.children.all.map(({ id, agent, state }) => ({ id, agent: agent.id, state }));
  stop = (id: string | number) => this.children.find(id)?.stop() ?? false;
  send = (id: string | number, message: string) => this.children.send(id, message);
  run = (options: Ork.RunOptions = {}) => this.#run(options, () => {});
  runStream = (options: Ork.RunOptions = {}) =>
    emitted<Ork.CrewEvent>(this.name, (emit) => this.#run(options, emit));
  toJSON = () => ({ name: this.name, agents: this.agents });

  member(given: Ork.Agent | string): Agent {
    const agentName = typeof given === "string" ? given : given?.name;
    const found = this.#agents.get(agentName);
    if (found && this.has(given)) return found;
    if (given instanceof Agent && !given.crew)
      throw new errors.AgentNotInCrewError(`${agentName} is in no crew`, { agentName });
    const message = `the crew ${this.name} has no agent ${agentName}; it has ${[...this.#agents.keys()].join(", ")}`;
    throw new errors.AgentNotInThisCrewError(message, { agentName, crewName: this.name });
  }

  add(given: Ork.Agent): void {
    const agent = check.need("add", given, given instanceof Agent, "a built agent") as Agent;
    const fields = { agentName: agent.name, crewName: agent.crew?.name ?? this.name };
    if (agent.crew)
      throw new errors.AgentAlreadyInCrewError(
        `${agent.name} is in the crew ${fields.crewName} already`,
        fields,
      );
    if (this.has(agent.name))
      throw new errors.DuplicateAgentNameError(
        `the crew ${this.name} has an agent named ${agent.name} already`,
        fields,
      );
    agent.crew = this;
    this.#agents.set(agent.name, agent);
    void this.#announce(agent, agent.spec.onStart);
  }

  remove(given: Ork.Agent | string): void {
    const agent = this.member(given);
    agent.crew = undefined;
    this.#agents.delete(agent.name);
    void this.#announce(agent, agent.spec.onStop);
  }

  async #announce(agent: Agent, hook?: (ctx: Ork.CrewContext) => unknown): Promise<void> {
    try {
      await hook?.(crewContext(this, currentFrame(), agent));
    } catch (error) {
      log.warn(`a hook of ${agent.name} failed:`, error);
    }
  }

  async runAgent<T>(
    agent: Ork.Agent | string,
    input?: unknown,
    options: Ork.DelegateOptions = {},
  ): Promise<T> {
    const member = this.member(agent);
    const { name, permissions } = this.spec;
    this.hasRun = true;
    if (Crew.dryRuns?.push(this)) return null as T;
    const run = () => runAgent(this, member, input, { ...options, outer: currentFrame() });
    return (await (permissions
      ? enter({ kind: "step", name, permissions }, { outer: currentFrame() }, run)
      : run())) as T;
  }

  async #run(
    { signal, timeout }: Ork.RunOptions,
    emit: (event: Ork.CrewEvent) => void,
  ): Promise<Ork.CrewResult> {
    const agents = this.agents;
    const { name, permissions, budget, onStart, onComplete, onError } = this.spec;
    const result: Ork.CrewResult = { output: "", tasks: [] };
    this.hasRun = true;
    if (Crew.dryRuns?.push(this)) return result;
    const outer = currentFrame();
    const limits = readBudget(budget, "procedural", false);
    try {
      return await enter(
        { kind: "crew", name, permissions, process: this.spec.process },
        { outer, limits, signal, timeout },
        async (frame) => {
          await onStart?.(crewContext(this, frame));
          for (const agent of agents) {
            const started = Date.now();
            emit({ type: "agent.start", payload: { name: agent.name }, at: new Date().toISOString() });
            const output = await runAgent(this, agent, undefined, { outer: frame });
            emit({ type: "agent.stop", payload: { name: agent.name, output }, at: new Date().toISOString() });
            result.tasks.push({ name: agent.name, output, durationMs: Date.now() - started });
            if (output !== null) result.output = asText(output);
          }
          await onComplete?.(crewContext(this, frame), result);
          return result;
        },
      );
    } catch (error) {
      // In a scope of its own: the run's may have been cancelled, or have spent its budget.
      const report = () =>
        enter({ kind: "step", name, permissions }, { outer }, async (frame) =>
          onError?.(crewContext(this, frame), messageOf(error)),
        );
      if (onError) await report().catch((second) => log.warn("onCrewError failed:", second));
      throw error;
    }
  }
}

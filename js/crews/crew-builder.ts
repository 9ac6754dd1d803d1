// `crewBuilder()`.

import { checksOf, misuse } from "../errors.ts";
import { Agent } from "./agent.ts";
import { Crew, type CrewSpec } from "./crew.ts";
import { checkedSchema } from "./stages.ts";
import { Task } from "./task.ts";

const check = checksOf("crewBuilder()");
const PROCESSES: Ork.Process[] = [
  "sequential",
  "parallel",
  "hierarchical",
  "consensual",
  "graph",
  "autonomous",
];

function built(method: string, agent: Ork.Agent): Agent {
  return check.need(method, agent, agent instanceof Agent, "a built agent") as Agent;
}

export class CrewBuilder implements Ork.CrewBuilder {
  #spec: CrewSpec = {
    name: "crew",
    agents: [],
    tasks: [],
    process: "sequential",
    concurrency: 4,
    maxInstances: 32,
  };

  #set(change: Partial<CrewSpec>): this {
    this.#spec = { ...this.#spec, ...change };
    return this;
  }

  name = (name: string) => this.#set({ name: check.text("name", name) });
  goal = (goal: string) => this.#set({ goal });
  withAgent = (agent: Ork.Agent) => this.withAgents([agent]);
  withTask = (task: Ork.Task) => this.withTasks([task]);
  process = (kind: Ork.Process) =>
    this.#set({ process: check.oneOf("process", String(kind).toLowerCase() as Ork.Process, PROCESSES) });
  manager = (agent: Ork.Agent) => this.#set({ manager: built("manager", agent) });
  budget = (budget: Ork.Budget) => this.#set({ budget: check.object("budget", budget) });
  permissions = (rules: readonly string[]) => this.#set({ permissions: check.list("permissions", rules) });
  onCrewStart = (hook: CrewSpec["onStart"]) => this.#set({ onStart: check.callback("onCrewStart", hook) });
  onCrewComplete = (hook: CrewSpec["onComplete"]) =>
    this.#set({ onComplete: check.callback("onCrewComplete", hook) });
  onCrewError = (hook: CrewSpec["onError"]) => this.#set({ onError: check.callback("onCrewError", hook) });
  memory = (remembers = true) => this.#set({ remembers });
  planning = (plans = true) => this.#set({ plans });
  verbose = (verbose = true) => this.#set({ verbose });
  maxRpm = (requests: number) => this.#set({ maxRpm: check.count("maxRpm", requests) });
  concurrency = (count: number) => this.#set({ concurrency: check.count("concurrency", count) });
  maxInstances = (count: number) => this.#set({ maxInstances: check.count("maxInstances", count) });

  links(links: Ork.Links) {
    const { send = [], receive = [], ...others } = check.object("links", links);
    const fits = Object.keys(others).length === 0 && !Array.isArray(links);
    check.need("links", links, fits, "{ send: [names], receive: [names] }");
    const names = (direction: keyof Ork.Links, added: readonly string[]) => [
      ...(this.#spec.links?.[direction] ?? []),
      ...check.list("links", added).map((name) => check.text("links", name)),
    ];
    return this.#set({ links: { send: names("send", send), receive: names("receive", receive) } });
  }

  eventSchema(id: string, schema: object) {
    const schemas = new Map(this.#spec.schemas);
    check.need("eventSchema", id, !schemas.has(check.text("eventSchema", id)), "a new id");
    return this.#set({ schemas: schemas.set(id, checkedSchema(id, check.object("eventSchema", schema))) });
  }

  withAgents(agents: readonly Ork.Agent[]) {
    this.#spec.agents.push(...check.list("withAgents", agents).map((agent) => built("withAgent", agent)));
    return this;
  }

  withTasks(tasks: readonly Ork.Task[]) {
    const added = check
      .list("withTasks", tasks)
      .map((task) => check.need("withTask", task, task instanceof Task, "a built task"));
    this.#spec.tasks.push(...(added as Task[]));
    return this;
  }

  build(): Crew {
    const [fault] = faults(this.#spec);
    if (fault) throw misuse(`crewBuilder().build: ${fault}`);
    return new Crew({ ...this.#spec, tasks: [...this.#spec.tasks] });
  }
}

function* faults({ process, manager, agents, tasks }: CrewSpec): Generator<string> {
  if (process === "hierarchical" && !manager) yield "a hierarchical crew needs manager(...)";
  if (manager && process !== "hierarchical" && process !== "consensual")
    yield `a ${process} crew takes no manager`;
  const byName = new Map(tasks.map((task) => [task.name, task]));
  for (const task of tasks) {
    const { agent, contexts, overlaps, when, decision } = task.spec;
    if (byName.get(task.name) !== task) yield `two tasks are named ${task.name}`;
    if (agent && !agents.includes(agent))
      yield `the agent of the task ${task.name}, ${agent.name}, is not in the crew`;
    for (const context of contexts)
      if (byName.get(context.name) !== context)
        yield `the task ${task.name} needs ${context.name}, which is not in the crew`;
    for (const name of decision?.state ?? [])
      if (!byName.has(name)) yield `the decision ${task.name} judges ${name}, which is not in the crew`;
    if (overlaps && process !== "sequential" && process !== "parallel")
      yield `a ${process} crew takes no asyncExecution`;
    if (!when) continue;
    if (!["sequential", "parallel", "graph"].includes(process)) yield `a ${process} crew takes no when(...)`;
    const questions = byName.get(when.task)?.spec.decision?.questions;
    if (!questions)
      yield `the task ${task.name} waits for ${when.task}, which is not a decision task of the crew`;
    for (const name of Object.keys(when.clauses === "otherwise" ? {} : when.clauses))
      if (!questions?.[name]) yield `${when.task} has no question ${name}`;
  }
}

// A crew's children: agents that a model or a body starts beside its own work.

import { type Scope, withScope } from "../bridge.ts";
import { asText } from "../console.ts";
import { errors, isCancellation, messageOf } from "../errors.ts";
import type { Owner } from "../llm/client.ts";
import { Semaphore } from "../time.ts";
import type { Agent } from "./agent.ts";
import { refuseRecursion, runAgent } from "./attempts.ts";
import type { Crew } from "./crew.ts";
import { chargeSpawn, currentFrame, type Frame } from "./frame.ts";

type State = ReturnType<Ork.Crew["instances"]>[number]["state"];

export class Instance {
  readonly id: string;
  readonly transcript: NonNullable<Owner["transcript"]> = { messages: [] };
  readonly done: Promise<string>;
  state: State = "running";
  #scope?: Scope;

  constructor(
    readonly number: number,
    readonly agent: Agent,
    work: (instance: Instance) => Promise<unknown>,
  ) {
    this.id = `a${number}`;
    const run = withScope({ kind: "step", name: this.id }, (scope) => {
      this.#scope = scope;
      return work(this);
    });
    const end = <T>(state: State, outcome: T) => {
      this.state = state;
      return outcome;
    };
    this.done = run.then(
      (output) => end("completed", asText(output ?? "")),
      (error) => Promise.reject(end(isCancellation(error) ? "stopped" : "failed", error)),
    );
  }

  stop(): boolean {
    if (this.state !== "running") return false;
    this.state = "stopped";
    this.#scope?.cancel();
    return true;
  }
}

export class Instances {
  readonly all: Instance[] = [];
  readonly #slots: Semaphore;

  constructor(private readonly crew: Crew) {
    this.#slots = new Semaphore(crew.spec.concurrency);
  }

  find(id: string | number): Instance | undefined {
    return this.all[Number(String(id).replace(/^a/, "")) - 1];
  }

  start(name: string, input: unknown, outer: Frame, isNested: boolean): Instance {
    const agent = this.crew.member(name);
    const max = this.crew.spec.maxInstances;
    refuseRecursion(agent, outer);
    if (this.all.length >= max)
      throw new errors.BudgetExhaustedError(
        `the crew has had its ${max} children; the limit is maxInstances`,
        { dimension: "spawnedAgents" },
      );
    chargeSpawn(outer);
    const run = (instance: Instance) => runAgent(this.crew, agent, input, { outer, instance });
    // A child's own children use its place, or all the places could wait for each other.
    const instance = new Instance(
      this.all.length + 1,
      agent,
      isNested ? run : (made) => this.#slots.run(() => run(made)),
    );
    this.all.push(instance);
    return instance;
  }

  async send(id: string | number, message: string): Promise<string> {
    const instance = this.find(id);
    if (!instance || instance.state === "running")
      throw new Error(`no child that has ended has the id ${id}`);
    const work = async (ctx: Ork.AgentContext) =>
      (await ctx.llm.act(message, { system: instance.transcript.system })).output;
    return String(
      await runAgent(this.crew, instance.agent, message, { outer: currentFrame(), instance, work }),
    );
  }
}

/** The background children of one attempt, and the news of them that its model has not had yet. */
export class Brood {
  readonly #running = new Map<Instance, Promise<void>>();
  #news: string[] = [];

  adopt(child: Instance): void {
    const tell = (text: string) =>
      void (this.#running.delete(child) && this.#news.push(`agent ${child.agent.name} ${text}`));
    this.#running.set(
      child,
      child.done.then(
        (output) => tell(`completed: ${output}`),
        (error) => tell(`failed: ${messageOf(error)}`),
      ),
    );
  }

  async news(waits: boolean): Promise<string[]> {
    if (waits && this.#news.length === 0 && this.#running.size > 0)
      await Promise.race(this.#running.values());
    return this.#news.splice(0);
  }

  stop(): void {
    for (const child of this.#running.keys()) child.stop();
    this.#running.clear();
  }
}

// `agentBuilder()`, and the agents that it builds.

import { handle, notify } from "../bridge.ts";
import { asText } from "../console.ts";
import { checksOf } from "../errors.ts";
import { type Choices, EFFORTS, LlmConfig } from "../llm/config.ts";
import { Semaphore } from "../time.ts";
import { crypto } from "../web/crypto.ts";
import type { Crew } from "./crew.ts";
import { Memory } from "./memory.ts";
import { Queue } from "./sharing.ts";
import { BuiltTool } from "./tool.ts";

const check = checksOf("agentBuilder()");

type Hook = (ctx: Ork.CrewContext) => unknown;

export interface AgentSpec {
  name: string;
  role: string;
  goal: string;
  backstory?: string;
  body?: (input: never, ctx: never) => unknown;
  state?: object | (() => Ork.Awaitable<object>);
  tools: (string | BuiltTool)[];
  choices: Choices;
  workingRoot?: string;
  onError?: (error: Ork.AgentError, ctx: never) => Ork.Awaitable<Ork.ErrorAction>;
  onStart?: Hook;
  onStop?: Hook;
  /** By intent. The empty one takes any other. */
  commands: Record<string, Ork.CommandHandler>;
  maxIterations: number;
  delegates?: boolean;
  verbose?: boolean;
  maxRpm?: number;
  maxSeconds?: number;
  announcesMounts?: boolean;
}

export class Agent implements Ork.Agent {
  readonly id = crypto.randomUUID();
  readonly name: string;
  readonly role: string;
  crew?: Crew;
  /** Held by each attempt. */
  readonly turn = new Semaphore();
  readonly inbox = new Queue<unknown>("inbox");
  readonly memory: Memory = new Memory(() => ({
    scope: `agent:${this.crew?.name ?? ""}/${this.name}`,
    remembers: this.crew?.spec.remembers,
  }));

  constructor(readonly spec: AgentSpec) {
    [this.name, this.role] = [spec.name, spec.role];
  }

  /** The system prompt for a task, or for a child that has no body. */
  get persona(): string {
    return [`You are ${this.role}.`, this.spec.backstory, `Your goal: ${this.spec.goal}`]
      .filter(Boolean)
      .join("\n");
  }

  toJSON(): Ork.Agent {
    return { name: this.name, id: this.id, role: this.role };
  }
}

const commanded = new Map<string, Agent>();

handle(
  "agent.command",
  async ({ agent, intent, payload, from }: Ork.Envelope & { agent: string }): Promise<Ork.AgentResponse> => {
    const handlers = commanded.get(agent)?.spec.commands ?? {};
    const handler = Object.hasOwn(handlers, intent) ? handlers[intent] : handlers[""];
    const reply = handler
      ? await handler({ intent, payload, from, correlationId: crypto.randomUUID() })
      : { error: `${agent} does not take the intent "${intent}"` };
    const { success, payload: answer, error } = typeof reply === "object" ? { ...reply } : { payload: reply };
    return { agent, intent, success: success ?? error === undefined, payload: asText(answer ?? ""), error };
  },
);

/** `json_schema` alone says nothing: the schema comes with `withResponseSchema`. */
export function formatNamed(format: string, current?: Ork.ResponseFormat): Ork.ResponseFormat {
  return format === "text"
    ? "text"
    : (format === "json_schema" && typeof current === "object" && current) || "json_object";
}

export const FORMATS = ["text", "json_object", "json_schema"];

export class AgentBuilder<Input, Output, State = Record<string, unknown>>
  implements Ork.AgentBuilder<Input, Output, State>
{
  #spec: Partial<AgentSpec> & Pick<AgentSpec, "tools" | "choices" | "commands" | "maxIterations"> = {
    tools: [],
    choices: {},
    commands: {},
    maxIterations: 20,
  };

  #set(change: Partial<AgentSpec>): this {
    this.#spec = { ...this.#spec, ...change };
    return this;
  }

  #choose(change: Choices): this {
    return this.#set({ choices: { ...this.#spec.choices, ...change } });
  }

  name = (name: string) => this.#set({ name: check.text("name", name) });
  role = (role: string) => this.#set({ role: check.text("role", role) });
  goal = (goal: string) => this.#set({ goal: check.text("goal", goal) });
  backstory = (backstory: string) => this.#set({ backstory });
  body = (run: (input: Input, ctx: Ork.AgentContext<State>) => Ork.Awaitable<Output>) =>
    this.#set({ body: check.callback("body", run) });
  cache = (marks: Ork.Cache) => this.#choose({ cache: check.object("cache", marks) });
  effort = (level: Ork.Effort) => this.#choose({ effort: check.oneOf("effort", level, EFFORTS) });
  workingRoot = (path: string) => this.#set({ workingRoot: check.text("workingRoot", path) });
  onAgentStart = (hook: Hook) => this.#set({ onStart: check.callback("onAgentStart", hook) });
  onAgentStop = (hook: Hook) => this.#set({ onStop: check.callback("onAgentStop", hook) });
  maxIterations = (count: number) => this.#set({ maxIterations: check.count("maxIterations", count) });
  allowDelegation = (delegates = true) => this.#set({ delegates });
  verbose = (verbose = true) => this.#set({ verbose });
  maxRpm = (requests: number) => this.#set({ maxRpm: check.count("maxRpm", requests) });
  announceMounts = (announcesMounts = true) => this.#set({ announcesMounts });
  withAutonomousTool = (tool: Ork.AnyTool) => this.withAutonomousTools([tool]);

  maxExecutionTime(seconds: number) {
    return this.#set({ maxSeconds: check.need("maxExecutionTime", seconds, seconds > 0, "seconds above 0") });
  }

  concurrency(count: 1) {
    check.need("concurrency", count, count === 1, "1, as an agent makes one attempt at a time");
    return this;
  }

  onError(recover: (error: Ork.AgentError, ctx: Ork.AgentContext<State>) => Ork.Awaitable<Ork.ErrorAction>) {
    return this.#set({ onError: check.callback("onError", recover) });
  }

  tools(names: string | readonly string[]) {
    const added = [names]
      .flat()
      .map((name) =>
        check.need(
          "tools",
          name,
          typeof name === "string",
          "tool names (a built tool goes to withAutonomousTool)",
        ),
      );
    return this.#set({ tools: [...this.#spec.tools, ...added] });
  }

  withAutonomousTools(tools: readonly Ork.AnyTool[]) {
    const added = check
      .list("withAutonomousTools", tools)
      .map((tool) => check.need("withAutonomousTool", tool, tool instanceof BuiltTool, "a built tool"));
    return this.#set({ tools: [...this.#spec.tools, ...(added as BuiltTool[])] });
  }

  withState<Seed extends object>(seed: (() => Ork.Awaitable<Seed>) | Seed) {
    const state = check.need(
      "withState",
      seed,
      seed instanceof Object,
      "an object, or a function that makes one",
    );
    return this.#set({ state }) as unknown as AgentBuilder<Input, Output, Seed>;
  }

  llm(config: Ork.LlmConfig) {
    check.need(
      "llm",
      config,
      config instanceof LlmConfig,
      "llm.default_, llm.model(...) or llm.profile(...)",
    );
    return this.#choose(LlmConfig.choicesOf(config as LlmConfig));
  }

  withResponseFormat(format: string) {
    return this.#choose({
      responseFormat: formatNamed(
        check.oneOf("withResponseFormat", format, FORMATS),
        this.#spec.choices.responseFormat,
      ),
    });
  }

  withResponseSchema(name: string, schema: object, strict = true) {
    return this.#choose({
      responseFormat: { name, schema: check.object("withResponseSchema", schema), strict },
    });
  }

  onCommand(first: string | Ork.CommandHandler, second?: Ork.CommandHandler) {
    const [intent, handler] = typeof first === "string" ? [first, second as Ork.CommandHandler] : ["", first];
    return this.#set({
      commands: { ...this.#spec.commands, [intent]: check.callback("onCommand", handler) },
    });
  }

  build(): Agent {
    const spec = this.#spec;
    const agent = new Agent({
      ...spec,
      name: check.given("name", spec.name),
      role: check.given("role", spec.role),
      goal: check.given("goal", spec.goal),
    });
    if (Object.keys(spec.commands).length > 0) {
      commanded.set(agent.name, agent);
      notify("agents.register", { name: agent.name });
    }
    return agent;
  }
}

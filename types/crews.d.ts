// Crews, their agents and tasks, and tools that are built in a script.

/** What `--inputs`, or the command that started the crew, gave. */
declare var inputs: unknown;
/** A built crew left here is run by the host. */
declare var crew: unknown;
/** The script's result, if its last expression is not. */
declare var result: unknown;

/** Each tool, by its name in camel case. Its call goes through the gate. */
declare var tools: Ork.Tools;

declare function agentBuilder<Input = unknown, Output = unknown>(): Ork.AgentBuilder<Input, Output>;
declare function crewBuilder(): Ork.CrewBuilder;
declare function taskBuilder(): Ork.TaskBuilder;
declare function toolBuilder<Input = Record<string, unknown>, Output = unknown>(): Ork.ToolBuilder<
  Input,
  Output
>;

/** What an agent's `onError` returns. */
declare var ErrorAction: {
  fail(): Ork.ErrorAction;
  skip(): Ork.ErrorAction;
  fallback(value: unknown): Ork.ErrorAction;
  /** `max` counts all attempts. */
  retry(options?: { delay?: Ork.Duration; max?: number }): Ork.ErrorAction;
};

declare namespace Ork {
  /** Milliseconds, or text such as `2s`. */
  type Duration = number | string;

  /** Add to this interface to give your own `defineTool`s their types. */
  interface Tools extends BuiltInTools {
    call<T = unknown>(name: string, input?: object): Promise<T>;
  }

  interface Tool<Input, Output> {
    readonly name: string;
    readonly description: string;
    execute(input: Input, ctx?: unknown): Output;
  }

  type AnyTool = Tool<never, unknown>;

  interface ToolBuilder<Input, Output> {
    name(name: string): this;
    description(text: string): this;
    /** A JSON Schema, or `{ input: schema }`. */
    withSchema(schema: object): this;
    /** How the gate treats it, and the most that its own calls may do. Default: `execute`. */
    access(access: Access): this;
    execute(run: (input: Input, ctx?: unknown) => Awaitable<Output>): this;
    build(): Tool<Input, Awaitable<Output>>;
  }

  interface Agent {
    readonly name: string;
    readonly id: string;
    readonly role: string;
  }

  interface Envelope {
    intent: string;
    payload: unknown;
    from: string;
    correlationId: string;
  }

  type CommandHandler = (
    request: Envelope,
  ) => Awaitable<string | { success?: boolean; payload?: unknown; error?: string }>;

  interface AgentBuilder<Input = unknown, Output = unknown, State = Record<string, unknown>> {
    name(name: string): this;
    role(role: string): this;
    goal(goal: string): this;
    backstory(text: string): this;
    body(run: (input: Input, ctx: AgentContext<State>) => Awaitable<Output>): this;
    tools(names: string | readonly string[]): this;
    withAutonomousTool(tool: AnyTool): this;
    withAutonomousTools(tools: readonly AnyTool[]): this;
    withState<Seed extends object>(seed: (() => Awaitable<Seed>) | Seed): AgentBuilder<Input, Output, Seed>;
    llm(config: LlmConfig): this;
    cache(marks: Cache): this;
    effort(level: Effort): this;
    /** A virtual folder that its file and shell tools stay in. */
    workingRoot(path: string): this;
    onError(handle: (error: AgentError, ctx: AgentContext<State>) => Awaitable<ErrorAction>): this;
    onAgentStart(hook: (ctx: CrewContext) => unknown): this;
    onAgentStop(hook: (ctx: CrewContext) => unknown): this;
    onCommand(handler: CommandHandler): this;
    onCommand(intent: string, handler: CommandHandler): this;
    /** These bind the tasks of a declarative crew. */
    maxIterations(count: number): this;
    allowDelegation(allowed?: boolean): this;
    verbose(on?: boolean): this;
    withResponseFormat(format: "text" | "json_object" | "json_schema"): this;
    withResponseSchema(name: string, schema: object, strict?: boolean): this;
    maxRpm(requests: number): this;
    maxExecutionTime(seconds: number): this;
    announceMounts(on?: boolean): this;
    concurrency(count: 1): this;
    build(): Agent;
  }

  interface AgentError {
    code:
      | "rate_limit"
      | "network"
      | "timeout"
      | "receive_timeout"
      | "state_mutation"
      | "agent_not_in_crew"
      | "validation"
      | "decision_blocked"
      | "unknown";
    message: string;
    exception: unknown;
    /** From 1. */
    attempt: number;
    agent: { id: string; name: string };
  }

  type ErrorAction =
    | { kind: "fail" }
    | { kind: "fallback"; value: unknown }
    | { kind: "retry"; delay?: Duration; max?: number };

  interface Budget {
    toolCalls?: number;
    tokens?: number;
    /** Counts the context once, however often it is sent. */
    contextTokens?: number;
    /** Seconds, or text such as `30m`. */
    wallTime?: number | string;
    delegationDepth?: number;
    spawnedAgents?: number;
  }

  type Process = "sequential" | "parallel" | "hierarchical" | "consensual" | "graph" | "autonomous";

  interface CrewBuilder {
    name(name: string): this;
    goal(goal: string): this;
    withAgent(agent: Agent): this;
    withAgents(agents: readonly Agent[]): this;
    withTask(task: Task): this;
    withTasks(tasks: readonly Task[]): this;
    process(kind: Process): this;
    manager(agent: Agent): this;
    budget(budget: Budget): this;
    /** Rules that narrow the crew and all that it starts. */
    permissions(rules: readonly string[]): this;
    onCrewStart(hook: (ctx: CrewContext) => unknown): this;
    onCrewComplete(hook: (ctx: CrewContext, result: CrewResult) => unknown): this;
    onCrewError(hook: (ctx: CrewContext, message: string) => unknown): this;
    /**
     * Each task reads the outputs of all that came before it, and what earlier runs did on like tasks.
     * In `ctx.memory`, `search` also finds what earlier runs stored.
     */
    memory(on?: boolean): this;
    /** A plan is written first, and given to each task. */
    planning(on?: boolean): this;
    verbose(on?: boolean): this;
    maxRpm(requests: number): this;
    /** Children at once. Default: 4. */
    concurrency(count: number): this;
    /** Children in all. Default: 32. */
    maxInstances(count: number): this;
    build(): Crew;
  }

  interface CrewResult {
    output: string;
    tasks: { name: string; output: unknown; durationMs: number }[];
  }

  interface RunOptions {
    signal?: AbortSignal;
    timeout?: Duration;
  }

  interface DelegateOptions extends RunOptions {
    budget?: Budget;
    /** Every budget above an agent is charged, with or without this. */
    charge?: "crew";
  }

  interface Roster {
    readonly name: string;
    has(agent: Agent | string): boolean;
    findByName(name: string): Agent | undefined;
    findById(id: string): Agent | undefined;
    findByRole(role: string): Agent[];
  }

  interface Crew extends Roster {
    readonly agents: Agent[];
    add(agent: Agent): void;
    remove(agent: Agent | string): void;
    /** Runs each agent's body in turn. */
    run(options?: RunOptions): Promise<CrewResult>;
    runStream(options?: RunOptions): AsyncIterable<CrewEvent>;
    runAgent<T = unknown>(agent: Agent | string, input?: unknown, options?: DelegateOptions): Promise<T>;
    instances(): { id: string; agent: string; state: "running" | "completed" | "failed" | "stopped" }[];
    stop(id: string | number): boolean;
    /** One more `act` on the transcript of a child that has ended. */
    send(id: string | number, message: string): Promise<string>;
  }

  interface CrewEvent {
    type: "agent.start" | "agent.stop";
    payload: { name: string; output?: unknown };
    at: string;
  }

  type Lock = <T>(name: string, work: () => Awaitable<T>) => Promise<T>;

  interface Recollection {
    id: string;
    text: string;
    /** Relevance, scaled by recency and importance. */
    score: number;
    importance: number;
    /** Milliseconds since 1970. */
    updatedAt: number;
  }

  /** What a provider's `_find` tool is given. The vector is there when an embedding model is set. */
  interface MemoryFind {
    scope: string;
    query: string;
    limit: number;
    model?: string;
    embedding?: number[];
  }

  /** What a provider's `_save` tool is given, and its `_find` tool gives back. */
  interface MemorySave extends Omit<Recollection, "score">, Omit<MemoryFind, "query" | "limit"> {
    /** A key and a value, as JSON. */
    stored?: string;
  }

  /** Values by key last for the run. What is remembered outlasts it. */
  interface Memory {
    store(key: string, value: unknown): Promise<void>;
    get<T = unknown>(key: string): Promise<T | undefined>;
    delete(key: string): Promise<boolean>;
    search(query: string, count?: number): Promise<{ id: string; score: number; value: unknown }[]>;
    /**
     * `importance` is from 0 to 1, and 0.5 by default. A text that repeats a memory is merged with it.
     * One with an `id` replaces the memory of that id instead.
     */
    remember(
      text: string,
      options?: { importance?: number; id?: string },
    ): Promise<{ id: string; merged: boolean }>;
    /** The best 5, by default. An empty query matches every memory. */
    recall(query: string, count?: number): Promise<Recollection[]>;
    forget(id: string): Promise<boolean>;
  }

  interface TopicEvent<T> {
    readonly value: T;
    /** How many handlers have marked it handled, out of `maxHandlers`. */
    readonly handlerCount: number;
    readonly maxHandlers: number;
    markHandled(): void;
    stopPropagation(): void;
    lock: Lock;
  }

  interface Topic<T> {
    subscribe(handler: (event: TopicEvent<T>) => unknown): { unsubscribe(): void };
    /** Resolves after all the handlers. */
    publish(value: T): Promise<void>;
  }

  interface Queue<T> {
    push(value: T): void;
    /** Drops the message, and gives false, if the queue has had that id. */
    push(value: T, options: { id: string }): boolean;
    pop(options?: { timeout?: Duration }): Promise<T>;
    peek(): T | undefined;
    /** Rejects those that wait. */
    kick(): void;
    readonly length: number;
    info(): { length: number; waiters: number };
  }

  interface CrewContext {
    readonly llm: Llm;
    readonly log: Log;
    readonly signal: AbortSignal;
    readonly crew: Roster & { lock: Lock };
    readonly memory: { crew: Memory };
    readonly events: {
      topic<T = unknown>(
        name: string,
        options?: EventOptions & { mode?: "sequential" | "parallel" },
      ): Topic<T>;
      queue<T = unknown>(name: string, options?: EventOptions): Queue<T>;
    };
    delegate<T = unknown>(agent: Agent | string, input?: unknown, options?: DelegateOptions): Promise<T>;
    send(agent: Agent | string, message: unknown): void;
    broadcast(message: unknown): void;
    receive<T = unknown>(options?: { timeout?: Duration }): Promise<T>;
  }

  type StateChange<State> = (change: (previous: State) => Awaitable<State>) => Promise<State>;

  interface AgentContext<State = Record<string, unknown>> extends CrewContext {
    /** Only `with` changes it, by replacing it. */
    readonly state: Readonly<State> & { with: StateChange<State> };
    readonly stateWith: StateChange<State>;
    readonly lock: Lock;
    readonly memory: { crew: Memory; agent: Memory };
    readonly tools: Tools;
    readonly fileSystem: { prompt: string };
    /** `a1`, `a2`… in a child. */
    readonly instanceId: string | undefined;
    /** Builds the agent and adds it to the crew. It does not run. */
    spawn(builder: { build(): Agent }): Agent;
    /** The next step of an `act` is told how it ended. */
    spawnBackground(name: string, input?: unknown): { id: number; agent: string };
  }

  interface Task {
    readonly name: string;
    readonly id: string;
    readonly description: string;
    readonly expectedOutput: string;
  }

  interface Deliverable {
    path: string;
    source?: "final_message" | "structured_output" | "tool_call" | "none";
    format?: "markdown" | "json" | "text";
    /** Takes off a code fence around the whole text. Default: true. */
    sanitize?: boolean;
    schema?: object;
    schemaInline?: object | string;
    schemaPath?: string;
  }

  interface Decision {
    questions: Record<
      string,
      ({ choice: Record<string, string> } | { score: readonly string[] }) & { instructions?: string }
    >;
    minConfidence?: number;
    /** The tasks whose outputs are judged. */
    state?: readonly string[];
    longContext?: boolean;
    /** The answers when no decision model runs, or it is unsure. */
    fallback?: Record<string, string | number>;
  }

  /** For each question: the options that fit, or a comparison such as `>= 0.7`. */
  type Clauses = Record<string, readonly string[] | string>;

  interface TaskBuilder {
    name(name: string): this;
    description(text: string): this;
    expectedOutput(text: string): this;
    agent(agent: Agent): this;
    withContext(task: Task): this;
    withContexts(tasks: readonly Task[]): this;
    asyncExecution(on?: boolean): this;
    deliverable(deliverable: Deliverable): this;
    decision(decision: Decision): this;
    when(task: string, clauses: Clauses | "otherwise"): this;
    tools(tools: string | AnyTool | readonly (string | AnyTool)[]): this;
    retry(options: { attempts: number; backoffMs?: number; backoff?: "fixed" | "exponential" }): this;
    humanInput(on?: boolean): this;
    withProfile(name: string): this;
    withResponseFormat(format: "text" | "json_object" | "json_schema"): this;
    withResponseSchema(name: string, schema: object, strict?: boolean): this;
    expect(schema: object): this;
    build(): Task;
  }
}

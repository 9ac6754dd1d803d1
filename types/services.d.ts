// What `ctx.services.get(key)` gives.

declare namespace Ork {
  interface ServiceLocator {
    has(key: string): boolean;
    /** Throws for an unknown key. */
    get<K extends keyof Services>(key: K): Services[K];
  }

  interface Services {
    approvals: { list(): { taskId: string | null; command: string; tool: string; input: unknown }[] };
    checkpoints: Checkpoints;
    commands: Commands;
    config: Config;
    eval: Evaluation;
    fs: {
      readText(path: string): Promise<string>;
      writeText(path: string, text: string): Promise<void>;
    };
    hooks: Hooks;
    llm: LlmConfig & { Name: string; profiles: string[] };
    logger: Log;
    markdown: { frontMatter(text: string): FrontMatter };
    mcp: Mcp;
    permissions: Permissions;
    pick: Pick<Llm, "pick">;
    runtime: Runtime;
    "script-host": ScriptHost;
    session: Session;
    speech: Speech;
    tools: ToolInfo[];
    usage: { report(): UsageReport };
  }

  interface FrontMatter {
    /** With keys in lower case, and each value on one line. A `-` list is joined by commas. */
    fields: Record<string, string | undefined>;
    body: string;
    /** No line closes the front matter, so all of the file is the body. */
    isUnclosed: boolean;
  }

  interface ToolInfo {
    name: string;
    Name: string;
    access: Access;
    builtIn: boolean;
    /** The MCP server that it comes from. */
    server: string | null;
    describe(): { description: string; parameters: object };
  }

  interface Permissions {
    readonly enabled: true;
    /** One argument is a whole rule, such as `shell_command(npm test *)`. */
    allow(tool: string, argument?: string, pattern?: string): void;
    deny(tool: string, argument?: string, pattern?: string): void;
    /** Also writes the rule to the settings. The user must have typed `--save`. */
    save(verdict: "allow" | "deny", rule: string): void;
    remove(rule: string): boolean;
    /** Drops the rules that were added in this session. */
    clear(): void;
    list(): string[];
    /** The session's mode; or the mode that a model would get, if asked to run in `wanted`. */
    mode(wanted?: Mode): Mode;
    setMode(mode: string): void;
  }

  interface SavedMessage {
    role: "system" | "user" | "assistant" | "tool";
    content: string;
    name?: string;
    toolCalls?: { id: string; name: string; arguments: Record<string, unknown> }[];
    toolCallId?: string;
    isError?: boolean;
    /** A user message that the user did not type. */
    aside?: boolean;
    timestamp?: string;
  }

  interface SavedSession {
    id: string;
    title: string;
    updated: string;
    messages: number;
    current: boolean;
    /** The id of the session that `/fork` copied it from. */
    parent: string | null;
  }

  interface Session {
    info(): {
      id: string;
      title: string | null;
      messages: number;
      tokens: number;
      window: number;
      model: string;
      availableModels: string[];
    };
    messages(): SavedMessage[];
    /** Puts `messages` in the place of the first `count`. Later ones stay. */
    replace(count: number, messages: readonly SavedMessage[]): void;
    /** Keeps the first `count` messages. */
    truncate(count: number): void;
    state(key: string): string | null;
    setState(key: string, value: string | null): void;
    rename(title: string): void;
    /** Starts a new session. The old one stays saved. */
    reset(): void;
    /** Goes on in a copy. */
    fork(): void;
    /** Newest first. */
    list(): Promise<SavedSession[]>;
    /** By place in the list, or by id. Gives what the user should know. */
    resume(which: string): Promise<string[]>;
    /** Deletes a saved session that is not open. The user must have typed `delete`. */
    delete(which: string): Promise<SavedSession>;
    /** Fires the `compact` hooks, and gives the context that they add. Rejects if one blocks. */
    compacting(event: { tokens: number; automatic: boolean }): Promise<string[]>;
    /** Writes the conversation as JSON, and gives the path. */
    save(path?: string): Promise<string>;
    /** Replaces the conversation with such a file's, and gives the number of messages. */
    load(path: string): Promise<number>;
  }

  /** What the model's file tools changed, turn by turn. `since` is a turn's `at`. */
  interface Checkpoints {
    /** Newest first. */
    list(): Promise<{ at: number; files: string[]; shellRan: boolean }[]>;
    diff(which?: { since?: number; path?: string }): Promise<string>;
    /** A file that has changed since is `kept` as it is; `dropsKept` also forgets its checkpoint. */
    restore(which: {
      since?: number;
      path?: string;
      dropsKept?: boolean;
    }): Promise<{ restored: string[]; kept: string[]; shellRan: boolean }>;
  }

  interface Config {
    keys(): { name: string; description: string; choices: string[] }[];
    list(): { key: string; value: string; source: "session" | "project" | "user" }[];
    get(key: string): string | null;
    /** Null unsets. Gives a note when the value does not take effect now. */
    set(key: string, value: string | null, options?: { session?: boolean }): string | null;
  }

  interface Hooks {
    list(): {
      commands: { event: string; tool: string | null; command: string; saved: boolean }[];
      scripts: { event: string; name: string }[];
    };
    /** Only for a line that the user typed as `/hooks add`. */
    add(event: string, command: string): void;
    remove(index: number): boolean;
  }

  /** A count that no provider reported is null. */
  interface Usage {
    promptTokens: number | null;
    completionTokens: number | null;
    cacheHitTokens: number | null;
    cacheWriteTokens: number | null;
    reasoningTokens: number | null;
    /** Dollars. */
    cost: number | null;
    calls: number;
    unpricedCalls: number;
  }

  interface UsageReport extends Usage {
    totalTokens: number | null;
    byModel: (Usage & { model: string })[];
    byCommand: (Usage & { ticket: string | null; name: string; state: TicketState | null })[];
  }

  interface Runtime {
    /** For an export or a report: secrets, masks and what DLP keeps from logs become `[redacted KIND]`. */
    redact(text: string): string;
    /** Only for a line that the user typed as `/copy`. Says what took the text; null without a terminal. */
    copy(text: string): Promise<"program" | "terminal" | null>;
    /** The user's notes for every project: `memory/*.md` in ork's home. */
    notes(): Promise<{ path: string; text: string }[]>;
    version: string;
    commit: string | null;
    channel: "release" | "debug";
    engine: string;
    /** The newest section of the changelog. */
    releaseNotes: string;
    health(): {
      settingsFile: string | null;
      project: string;
      state: string;
      confinement: string | null;
      confinementError: string | null;
      /** The project's keys that do not apply as they stand, because they would widen the user's. */
      ignored: string[];
      /** What is wrong with the scripts. */
      problems: string[];
    };
  }

  interface ScriptHost {
    listCrews(): string[];
    /** Runs a crew in a worker of its own. A missing or failing crew gives `ok: false`. */
    run(name: string, input?: unknown): Promise<CrewOutcome>;
    /** As `run`, but nothing else in this file runs meanwhile. */
    runCrew(name: string, input?: unknown): CrewOutcome;
    /** Starts a crew and returns its ticket. A refusal is thrown as a string. */
    runCrewAsync(name: string, input?: unknown, options?: LaunchOptions): string;
  }

  interface LaunchOptions {
    /** Refuse if this crew is already running. */
    exclusive?: boolean;
    /** A launch from `completed` does not count towards the depth limit of 8. */
    chain?: "continue";
    /** The prompt waits for the ticket, and Ctrl-C cancels it. */
    foreground?: boolean;
  }

  interface CrewOutcome {
    ok: boolean;
    /** The crew's output as text. */
    summary?: string;
    error?: string;
    /** Whether a model's answer has been shown as it came. */
    streamed: boolean;
  }

  interface TicketResult {
    ticket: string;
    /** `script-host` for a crew. */
    agent: string;
    /** The crew's name, for a crew. */
    intent: string;
    success: boolean;
    payload: string;
    streamed: boolean;
    error?: string;
    cancelled: boolean;
  }

  type TicketState = "running" | "done" | "failed" | "cancelled" | "rejected";

  interface Ticket {
    ticket: string;
    /** The command that started it. */
    name: string;
    kind: "async";
    targetAgent: string;
    intent: string;
    correlationId: string;
    state: TicketState;
    startedAt: string;
    completedAt?: string;
    elapsedMs: number;
    tokens: number;
    result?: TicketResult;
    error?: string;
    progress?: { label: string; step?: number; total?: number };
  }

  interface AgentResponse {
    agent: string;
    intent: string;
    success: boolean;
    payload: string;
    error?: string;
  }

  interface CommandInfo {
    name: string;
    aliases: string[];
    description: string;
    group: string;
    usage: string;
    args: ArgSchema | null;
    /** The file, or `built-in`. */
    source: string;
  }

  interface Commands {
    list(filter?: TicketState | { state?: TicketState; name?: string; agent?: string }): Ticket[];
    get(ticket: string): Ticket | null;
    /** False if the ticket was not running. */
    cancel(ticket: string): boolean;
    /** Sends a request to an agent built with `onCommand`. */
    ask(agent: string, intent: string, payload?: unknown): Promise<AgentResponse>;
    /** As `ask`, but nothing else in this file runs meanwhile. */
    request(agent: string, intent: string, payload?: unknown): AgentResponse;
    /** As `ask`, in the background. Returns the ticket. */
    post(agent: string, intent: string, payload?: unknown): string;
    /** Every slash command, sorted by name. */
    catalog(): CommandInfo[];
    /** Runs a command that is `callableBy` scripts, waits for its tickets, and gives what it printed. */
    run(line: string): Promise<string>;
  }
}

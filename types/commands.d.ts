// Slash commands, and the tools that a *.cmd.ts file can define beside them.

/** Defines a slash command. The prompt waits for its handler. */
declare function defineCommand<const S extends Ork.ArgSchema | undefined = undefined>(
  definition: Ork.CommandDefinition<S> & {
    handler(args: Ork.Args<S>, ctx: Ork.CommandContext): Ork.Handled;
  },
): void;

/** Defines a slash command that starts background work, and is called back when that ends. */
declare function defineAsyncCommand<const S extends Ork.ArgSchema | undefined = undefined>(
  definition: Ork.CommandDefinition<S> & {
    /** How many of its tickets may run at once. */
    maxConcurrent?: number;
    /** Tickets started here belong to the command. */
    dispatch(args: Ork.Args<S>, ctx: Ork.CommandContext): unknown;
    completed?(result: Ork.TicketResult, ctx: Ork.CommandContext): unknown;
  },
): void;

/** Defines a tool for the assistant, for agents that name it, and for `tools.*`. */
declare function defineTool<const S extends Ork.ArgSchema | undefined = undefined>(definition: {
  /** Lower case, digits and `_`. */
  name: string;
  description: string;
  /** The input, written like a command's arguments. */
  args?: S;
  /** The input as a JSON Schema, for what `args` cannot say. */
  schema?: object;
  /** How the gate treats the tool, and the most that its own calls may do. Default: `execute`. */
  access?: "read" | "edit" | "execute";
  execute(input: S extends Ork.ArgSchema ? Ork.Args<S> : Record<string, unknown>, ctx: Ork.CommandContext): unknown;
}): void;

/** The same services as a command's `ctx.services`, for crews. */
declare const services: Ork.ServiceLocator;

declare function setTimeout<A extends unknown[]>(callback: (...args: A) => void, ms?: number, ...args: A): number;
declare function setInterval<A extends unknown[]>(callback: (...args: A) => void, ms?: number, ...args: A): number;
declare function clearTimeout(id: number | undefined): void;
declare function clearInterval(id: number | undefined): void;
declare function queueMicrotask(callback: () => void): void;

declare namespace Ork {
  interface CommandDefinition<S> {
    /** Lower case, digits and `-`, starting with a letter. */
    name: string;
    /** One line of at most 200 characters. */
    description: string;
    aliases?: readonly string[];
    /** The heading in `/help`. Default: the file's folder. */
    group?: string;
    args?: S;
    /** How `/help` shows the arguments of a command that has no `args`. */
    usage?: string;
    /** Rules that narrow the command and all that it starts. */
    permissions?: readonly string[];
    /** Replaces a command of the same name that was found earlier. */
    override?: boolean;
    /** Who may run it besides the user: the assistant, or other scripts through `commands.run`. */
    callableBy?: readonly ("model" | "scripts")[];
  }

  type ArgSchema = Record<string, Arg>;

  type Arg = { required?: boolean; description?: string } & (
    | { type: "string"; choices?: readonly string[]; default?: string }
    | { type: "number"; min?: number; max?: number; default?: number }
    | { type: "boolean"; default?: boolean }
    | { type: "string[]"; default?: readonly string[] }
  );

  type ArgValue<A extends Arg> = A extends { choices: readonly (infer Choice)[] }
    ? Choice
    : { string: string; number: number; boolean: boolean; "string[]": string[] }[A["type"]];

  /** An optional argument with no default is `null` when it is not given. */
  type Args<S> = S extends ArgSchema
    ? {
        -readonly [K in keyof S]:
          | ArgValue<S[K]>
          | (S[K] extends { required: true } | { default: unknown } | { type: "string[]" } ? never : null);
      }
    : { raw: string[] };

  interface CommandResult {
    exit?: boolean;
    failed?: boolean;
    message?: string;
  }

  // biome-ignore lint/suspicious/noConfusingVoidType: a handler need not return anything
  type Handled = CommandResult | void | Promise<CommandResult | void>;

  interface CommandContext extends CommandConsole {
    /** `rawInput` is the whole line, and `text` is what follows the command's name. */
    readonly command: { name: string; rawInput: string; text: string };
    readonly services: ServiceLocator;
    /** Aborts on Ctrl-C and at the time limit. */
    readonly signal: AbortSignal;
    /** Return this to print a message and go on. */
    continue(message?: string): CommandResult;
    /** Return this to leave the REPL. */
    exit(message?: string): CommandResult;
    /** Return this to report an error with no stack. `ork -p` then exits with 2. */
    fail(message: string): CommandResult;
  }

  interface ServiceLocator {
    has(key: string): boolean;
    /** Throws for an unknown key. */
    get<K extends keyof Services>(key: K): Services[K];
  }

  interface Services {
    commands: Commands;
    runtime: Runtime;
    "script-host": ScriptHost;
  }

  interface Runtime {
    version: string;
    commit: string | null;
    channel: "release" | "debug";
    engine: string;
    /** The newest section of the changelog. */
    releaseNotes: string;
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

// Slash commands, and the tools that a *.cmd.ts file can define beside them.

/** Defines a slash command. The prompt waits for its handler. */
declare function defineCommand<const S extends Ork.ArgSchema | undefined = undefined>(
  definition: Ork.CommandDefinition<S> & {
    handler(args: Ork.Args<S>, ctx: Ork.CommandContext): Ork.Maybe<Ork.CommandResult>;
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
  execute(
    input: S extends Ork.ArgSchema ? Ork.Args<S> : Record<string, unknown>,
    ctx: Ork.CommandContext,
  ): unknown;
}): void;

/** Defines a hook. It sees the calls of the assistant, of crews and of other scripts. */
declare function defineHook<E extends keyof Ork.HookEvents>(definition: {
  on: E;
  /** For messages. Default: the file and line. */
  name?: string;
  /** For `beforeTool` and `afterTool`: only these tools. */
  tools?: readonly string[];
  /** Lower runs first. Default: 0. */
  priority?: number;
  /** If the handler fails, go on instead of denying. */
  continueOnError?: boolean;
  handler(event: Ork.HookEvents[E][0], ctx: Ork.CommandContext): Ork.Maybe<Ork.HookEvents[E][1]>;
}): void;

/** Stands for a token in a request's headers or URL. The script never holds the value. */
declare function secret(name: string): string;

/** The same services as a command's `ctx.services`, for crews. */
declare const services: Ork.ServiceLocator;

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
  type Maybe<T> = T | void | Promise<T | void>;

  interface ToolEvent {
    tool: string;
    input: Record<string, unknown>;
    by: "model" | "script";
  }

  /** For each event: what the handler gets, and what it may return. `context` is for the model. */
  interface HookEvents {
    sessionStart: [{ id: string; resumed: boolean }, { context?: string }];
    sessionEnd: [{ id: string }, never];
    prompt: [{ text: string }, { block?: string; text?: string; context?: string }];
    beforeTool: [ToolEvent, { block?: string; input?: Record<string, unknown>; context?: string }];
    afterTool: [
      ToolEvent & { result: unknown; error: string | null },
      { block?: string; result?: unknown; context?: string },
    ];
    compact: [{ tokens: number; automatic: boolean }, { block?: string; context?: string }];
    /** A block sends the model back to work. */
    stop: [{ answer: string }, { block?: string }];
    beforeKickoff: [{ crew: string; input: unknown }, { block?: string; input?: unknown }];
    afterKickoff: [{ crew: string; ok: boolean; summary: string | null; error: string | null }, never];
  }

  type Log = Record<"debug" | "info" | "warn" | "error", (...parts: unknown[]) => void>;
  type Theme = "dark" | "light" | "none";
  type Choice =
    string | { value: string; label?: string; description?: string; hint?: string; current?: boolean };

  interface SelectPrompt {
    type: "select";
    message?: string;
    title?: string;
    description?: string;
    choices: readonly Choice[];
    default?: string;
    /** A second question, answered as `control` when `detailed` is set. */
    control?: { label: string; values: readonly string[]; value?: string };
    keys?: unknown;
    cancellable?: boolean;
  }

  interface CommandConsole {
    write(text: string): void;
    writeLine(text?: string): void;
    writeBlock(block: { kind: "markdown" | "diff"; text: string }): void;
    clear(): void;
    table(rows: readonly object[], columns?: readonly string[]): void;
    /** `debug` and `info` go to the log file alone, unless ork runs with `-v`. */
    readonly log: Log;
    /** With nobody to ask, the default is the answer. Without one, this rejects. */
    prompt(question: { type?: "text" | "password"; message: string; default?: string }): Promise<string>;
    /** With nobody to ask, the default is the answer, else false. */
    prompt(question: { type: "confirm"; message: string; default?: boolean }): Promise<boolean>;
    prompt(question: SelectPrompt & { detailed: true }): Promise<{ value: string; control?: string } | null>;
    /** Null if nothing is chosen. */
    prompt(question: SelectPrompt): Promise<string | null>;
    progress(options: { label: string; total?: number }): {
      advance(label?: string): void;
      set(step: number, label?: string): void;
      done(label?: string): void;
    };
    /** Whether somebody is there to answer. */
    readonly interactive: boolean;
    readonly theme: Theme;
    setTheme(name: string): boolean;
  }

  /** JSON values that outlast the process. */
  interface Storage {
    get<T = unknown>(key: string): Promise<T | undefined>;
    set(key: string, value: unknown): Promise<void>;
    /** Whether it was there. */
    delete(key: string): Promise<boolean>;
    keys(): Promise<string[]>;
  }

  interface CommandContext extends CommandConsole {
    /** `rawInput` is the whole line, and `text` is what follows the command's name. */
    readonly command: { name: string; rawInput: string; text: string };
    readonly services: ServiceLocator;
    /** Private to this command in this project. */
    readonly storage: Storage;
    /** Its `act` has the tools that the option `tools` names. */
    readonly llm: Llm;
    /** Aborts on Ctrl-C and at the time limit. */
    readonly signal: AbortSignal;
    /** Return this to print a message and go on. */
    continue(message?: string): CommandResult;
    /** Return this to leave the REPL. */
    exit(message?: string): CommandResult;
    /** Return this to report an error with no stack. `ork -p` then exits with 2. */
    fail(message: string): CommandResult;
  }
}

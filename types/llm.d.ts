// Models: `llm`, and `ctx.llm`.

/** Names a model for `agentBuilder().llm(…)`. */
declare var llm: {
  readonly default_: Ork.LlmConfig;
  model(name: string, overrides?: Ork.LlmOverrides): Ork.LlmConfig;
  /** Throws for a name that the settings do not have. */
  profile(name: string, overrides?: Ork.LlmOverrides): Ork.LlmConfig;
};

declare namespace Ork {
  type Mode = "plan" | "dontAsk" | "default" | "acceptEdits" | "bypassPermissions";
  type Access = "read" | "edit" | "execute";
  type Effort = "low" | "medium" | "high" | "xhigh" | "max";
  type Cache = { systemPrompt?: boolean; tools?: boolean; messages?: boolean; ttl?: "5m" | "1h" };
  type ResponseFormat = "text" | "json_object" | { name?: string; schema: object; strict?: boolean };

  interface LlmOverrides {
    model?: string;
    temperature?: number;
    maxTokens?: number;
    responseFormat?: ResponseFormat;
    effort?: Effort;
    cache?: Cache;
  }

  interface LlmConfig extends Readonly<LlmOverrides> {
    readonly provider: string;
    readonly profile?: string;
    readonly model: string;
    with(overrides: LlmOverrides): LlmConfig;
  }

  interface CallOptions extends Omit<LlmOverrides, "model"> {
    llm?: { profile?: string; model?: string };
    system?: string;
    signal?: AbortSignal;
  }

  interface ChatMessage {
    role: "system" | "user" | "assistant";
    content: string;
    name?: string;
  }

  interface ToolCall {
    name: string;
    input: Record<string, unknown>;
  }

  type Awaitable<T> = T | PromiseLike<T>;

  interface ActOptions extends CallOptions {
    /** A user message that comes before the prompt. */
    context?: string;
    /** Default: 10. Zero is no cap. */
    maxIterations?: number;
    /** How often one call may give one result before the turn ends. Default: 8. Zero is no cap. */
    maxRepeats?: number;
    /** Default: the session's. It is never wider than a `--mode` that the user gave. */
    permissionMode?: Mode;
    /** For an agent that names tools, a subset of them. Otherwise, the tools. */
    tools?: readonly (string | AnyTool)[];
    /** Goes on from the session's history, saves to it, and takes what the user types meanwhile. */
    session?: boolean;
    /** The answer is not shown as it comes. */
    quiet?: boolean;
    /** Takes the answer's pieces in the screen's place. */
    onDelta?(text: string): unknown;
    onToolCallDelta?(piece: { index: number; id?: string; name?: string; argumentsDelta: string }): unknown;
    /** Comes before the gate, and cannot widen it. Any other answer, or a throw, denies. */
    onToolCall?(
      call: ToolCall,
    ): Awaitable<"allow" | "ask" | { deny: string } | { input: Record<string, unknown> }>;
    /** `context` replaces what the model sees. */
    onToolResult?(call: ToolCall, result: unknown): Maybe<{ context?: string }>;
    onContextPressure?(pressure: ContextPressure): Awaitable<Record<string, "keep" | "head" | "drop">>;
    contextPressure?: { thresholdTokens?: number; keepRecent?: number; headChars?: number };
    /** Cuts old read results once the window fills. */
    prune?: boolean | { fillShare?: number; keepRecentMessages?: number; headChars?: number };
    /** With `session`: the history must be made shorter, now. */
    onContextFull?(event: { usedTokens: number; overflow: boolean }): unknown;
    /** Keeps going until the background children have ended. */
    waitFor?: "children";
  }

  interface ContextPressure {
    usedTokens: number;
    thresholdTokens: number;
    usedTokensByKind: { tool: number };
    calls: (ToolCall & { id: string; resultChars: number; age: number })[];
  }

  interface Acted {
    output: string;
    iterations: number;
    /** It reached `maxIterations`. */
    exhausted?: true;
    interrupted?: true;
    budgetExhausted?: true;
    /** The model kept making the same call. */
    stalled?: true;
    /** The token limit cut the answer short. */
    cut?: true;
    pruned?: number;
  }

  interface Streamed extends AsyncIterable<string> {
    readonly reasoningChunks: string[];
    /** Null until the stream has ended. */
    readonly usage: {
      tokensUsed: number | null;
      promptTokens: number | null;
      completionTokens: number | null;
      cacheHitTokens: number | null;
      model: string;
    } | null;
  }

  interface Picked {
    value: string;
    reason: string;
    /** False when the value is the fallback. */
    picked: boolean;
    probability: number | null;
  }

  interface Llm {
    complete(prompt: string, options?: CallOptions): Promise<string>;
    chat(
      messages: readonly ChatMessage[] | { messages: readonly ChatMessage[] },
      options?: CallOptions,
    ): Promise<{ content: string; tokensUsed: number | null; model: string }>;
    /** The answer fits the JSON Schema, or this rejects. A `draft` that fits it spares the call. */
    extract<T = unknown>(
      prompt: string | readonly ChatMessage[],
      schema: object,
      options?: CallOptions & { draft?: string },
    ): Promise<T>;
    decide<const C extends string>(prompt: string, choices: readonly C[], options?: CallOptions): Promise<C>;
    stream(prompt: string, options?: CallOptions): Streamed;
    embed(texts: string | readonly string[], options?: CallOptions): Promise<number[][]>;
    /** Lets the model call tools, through the gate, until it answers. */
    act(prompt: string, options?: ActOptions): Promise<Acted>;
    /** Has the decision model choose a profile or an effort for a text. */
    pick(
      text: string,
      choices: {
        profile?: { ladder: readonly string[]; floor?: string; ceiling?: string; fallback?: string };
        effort?: { min?: Effort; max?: Effort; fallback?: Effort };
      },
    ): Promise<{ profile?: Picked; effort?: Picked }>;
    /** Cancels this context's calls, present and future. */
    interrupt(): void;
    readonly isInterrupted: boolean;
    readonly permissionGate: { enabled: true };
  }
}

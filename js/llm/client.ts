// `ctx.llm`. The host does the work; this shapes the calls and runs the script's callbacks.

import { type CallOptions, call, type Scope } from "../bridge.ts";
import { BuiltTool } from "../crews/tool.ts";
import { errors, misuse, named } from "../errors.ts";
import { bounded, emitted } from "../time.ts";
import { type Choices, wireOptions } from "./config.ts";
import { pick } from "./judge.ts";

/** Whose client it is. */
export interface Owner {
  name: string;
  choices?: Choices;
  /** An agent's tools. A command has none of its own. */
  tools?: () => (string | BuiltTool)[];
  /** Whether it names tools of its own, which an `act` must then keep to. */
  names?: boolean;
  children?: {
    /** False when no child can turn up, which spares a call at each step. */
    possible(): boolean;
    news(waits: boolean): Promise<string[]>;
    stop(): void;
  };
  /** Kept up to date for `crew.send`. */
  transcript?: { messages: unknown[]; system?: string };
}

type Piece = {
  text?: string;
  reasoning?: string;
  call?: Parameters<NonNullable<Ork.ActOptions["onToolCallDelta"]>>[0];
};
type Prompt = string | readonly Ork.ChatMessage[];

interface Reply {
  content: string;
  tokensUsed: number | null;
  model: string;
  usage: Ork.Usage;
}

function messagesOf(prompt: Prompt, { system }: Ork.CallOptions): readonly Ork.ChatMessage[] {
  if (typeof prompt !== "string" && !Array.isArray(prompt))
    throw misuse("a prompt is text, or a list of messages");
  const messages = typeof prompt === "string" ? [{ role: "user", content: prompt } as const] : prompt;
  return system ? [{ role: "system", content: system }, ...messages] : messages;
}

export class LlmClient implements Ork.Llm {
  readonly permissionGate = { enabled: true } as const;
  readonly pick = pick;
  isInterrupted = false;
  readonly #owner: Owner;
  readonly #open = new Set<Scope>();

  constructor(owner: Owner) {
    this.#owner = owner;
  }

  async #call<T>(
    method: string,
    args: object,
    given: Ork.CallOptions,
    callbacks: CallOptions["callbacks"] = {},
  ): Promise<T> {
    if (this.isInterrupted) throw named("OperationCanceledException", "interrupted");
    const options = wireOptions(this.#owner.choices ?? {}, given);
    const request = { ...args, options, callbacks: Object.keys(callbacks).filter((name) => callbacks[name]) };
    return await bounded(
      { kind: "step", name: this.#owner.name },
      { signal: given.signal },
      async (scope) => {
        this.#open.add(scope);
        try {
          return await call<T>(method, request, { callbacks, droppable: true });
        } finally {
          this.#open.delete(scope);
        }
      },
    );
  }

  readonly interrupt = (): void => {
    this.isInterrupted = true;
    for (const scope of this.#open) scope.cancel();
  };

  readonly complete: Ork.Llm["complete"] = async (prompt, options = {}) =>
    (await this.#call<Reply>("llm.send", { messages: messagesOf(prompt, options) }, options)).content;

  readonly chat: Ork.Llm["chat"] = async (given, options = {}) => {
    const messages = messagesOf("messages" in given ? given.messages : given, options);
    const { content, tokensUsed, model } = await this.#call<Reply>("llm.send", { messages }, options);
    return { content, tokensUsed, model };
  };

  /** A `draft` that fits the schema spares the call. */
  readonly extract = async <T>(
    prompt: Prompt,
    schema: object,
    options: Ork.CallOptions & { draft?: string } = {},
  ) =>
    await this.#call<T>(
      "llm.extract",
      { messages: messagesOf(prompt, options), schema, draft: options.draft },
      options,
    );

  readonly embed: Ork.Llm["embed"] = async (texts, options = {}) =>
    await this.#call("llm.embed", { texts: [texts].flat() }, options);

  readonly decide: Ork.Llm["decide"] = async (prompt, choices, options) => {
    const reply = await this.complete(
      `${prompt}\n\nAnswer with exactly one of these: ${choices.join(", ")}`,
      options,
    );
    const said = reply
      .trim()
      .replace(/^["'`*]+/, "")
      .toLowerCase();
    // The longest, and a whole word: "not sure" is not "no".
    const fits = (choice: string) =>
      said.startsWith(choice.toLowerCase()) && !/^\w/.test(said.slice(choice.length));
    const [chosen] = choices.filter(fits).sort((a, b) => b.length - a.length);
    if (chosen !== undefined) return chosen;
    throw new errors.LlmError(`the model chose none of ${choices.join(", ")}: ${reply.slice(0, 200)}`, {
      code: "validation",
    });
  };

  readonly stream: Ork.Llm["stream"] = (prompt, options = {}) => {
    const texts = emitted<string>(this.#owner.name, async (emit) => {
      const pieces = (batch: Piece[]) => {
        for (const { text, reasoning } of batch) {
          if (text) emit(text);
          if (reasoning) streamed.reasoningChunks.push(reasoning);
        }
      };
      const { usage, tokensUsed, model } = await this.#call<Reply>(
        "llm.send",
        { messages: messagesOf(prompt, options) },
        options,
        { pieces },
      );
      const { promptTokens, completionTokens, cacheHitTokens } = usage;
      streamed.usage = { tokensUsed, promptTokens, completionTokens, cacheHitTokens, model };
    });
    const streamed = {
      reasoningChunks: [] as string[],
      usage: null as Ork.Streamed["usage"],
      [Symbol.asyncIterator]: () => texts,
    };
    return streamed;
  };

  #tools(wanted: Ork.ActOptions["tools"]): (string | BuiltTool)[] {
    const own = this.#owner.tools?.() ?? [];
    if (!wanted) return own;
    const nameOf = (tool: string | Ork.AnyTool) =>
      (typeof tool === "string" ? tool : tool.name).toLowerCase();
    return wanted.map((tool) => {
      const found = tool instanceof BuiltTool ? tool : own.find((each) => nameOf(each) === nameOf(tool));
      if (found || !this.#owner.names) return found ?? String(tool);
      const fields = {
        agentName: this.#owner.name,
        toolNames: [nameOf(tool)],
        availableTools: own.map(nameOf),
      };
      throw new errors.UnknownToolError(`${fields.agentName} has no tool named ${fields.toolNames}`, fields);
    });
  }

  readonly act: Ork.Llm["act"] = async (prompt, options = {}) => {
    const { onDelta, onToolCallDelta, onToolResult, onToolCall, onContextPressure, onContextFull } = options;
    const { children, transcript } = this.#owner;
    const all = this.#tools(options.tools);
    const built = all.filter((tool) => tool instanceof BuiltTool);
    const {
      system,
      context,
      maxRepeats,
      permissionMode,
      session,
      contextPressure,
      prune,
      maxIterations = 10,
    } = options;
    const spec = {
      ...{ prompt, system, context, maxRepeats, permissionMode, session, contextPressure },
      maxIterations: Number.isFinite(maxIterations) ? maxIterations : 0,
      prune: prune === true ? {} : prune || undefined,
      quiet: Boolean(options.quiet ?? (onDelta || transcript)),
      tools: all.filter((tool) => typeof tool === "string"),
      ownTools: built.map((tool) => tool.offer),
      history: transcript?.messages,
      keepTranscript: transcript !== undefined,
    };
    const pieces = async (batch: Piece[]) => {
      for (const piece of batch) {
        const pending = piece.call ? onToolCallDelta?.(piece.call) : piece.text && onDelta?.(piece.text);
        if (pending instanceof Promise) await pending;
      }
    };
    const news = ({ finishing }: { finishing: boolean }) =>
      children?.news(finishing && options.waitFor === "children");
    const callbacks = {
      ...{ onToolCall, onContextPressure, onContextFull },
      pieces: (onDelta ?? onToolCallDelta) && pieces,
      news: children && (built.length > 0 || children.possible()) ? news : undefined,
      onToolResult:
        onToolResult &&
        ((seen: { call: Ork.ToolCall; result: unknown }) => onToolResult(seen.call, seen.result)),
      tool: ({ name, input }: Ork.ToolCall) => built.find((tool) => tool.name === name)?.execute(input),
    };
    try {
      const { transcript: messages, ...acted } = await this.#call<Ork.Acted & { transcript: unknown[] }>(
        "llm.act",
        spec,
        options,
        callbacks,
      );
      if (transcript) Object.assign(transcript, { messages, system });
      return acted;
    } catch (error) {
      if (!this.isInterrupted) throw error;
      return { output: "(interrupted)", iterations: 0, interrupted: true };
    } finally {
      children?.stop();
    }
  };
}

// For `*.test.ts` under `ork test`. The mocks are also there under `ork run --test`.

declare var test: Ork.Test;
declare function expect(actual: unknown): Ork.Matchers<void> & {
  not: Ork.Matchers<void>;
  resolves: Ork.Matchers<Promise<void>>;
  rejects: Ork.Matchers<Promise<void>>;
};

declare namespace Ork {
  type MockReply = string | { content?: string; toolCalls?: readonly { name: string; input?: object }[] };

  /** Several answers are given in turn, and the last one from then on. */
  interface Responder<T> {
    respond(...answers: T[]): void;
  }

  interface Test {
    /** Each test has an empty `/workspace` and a new session. */
    (name: string, run: () => unknown): void;
    /** Types a line, and waits for its tickets. Rejects if it fails, unless `mayFail` is set. */
    command(
      line: string,
      options?: { answers?: readonly string[]; mayFail?: boolean },
    ): Promise<{ output: string; log: string; exitCode: number; exited: boolean }>;
    /** Runs a crew, and gives its output. */
    crew(name: string, input?: unknown): Promise<string>;
    /** Matches the last message of a request. The first match wins. */
    mockLlm: Responder<MockReply> & {
      when(prompt: string | RegExp | { prompt: string | RegExp }): Responder<MockReply>;
    };
    /** An `Error` as the answer makes the call fail. */
    mockTool(name: string): Responder<unknown> & { when(input: object): Responder<unknown> };
    /** Answers as in a file that `--llm-record` wrote. Import the file to get its text. */
    replay(recording: string): void;
    assertLlmCalled(options?: { times?: number; with?: string | RegExp }): void;
    assertToolCalled(name: string, options?: { times?: number; with?: object }): void;
    readonly llmCalls: { messages: SavedMessage[]; tools: { name: string }[] }[];
    readonly toolCalls: ToolCall[];
  }

  interface Matchers<Done> {
    toBe(expected: unknown): Done;
    toEqual(expected: unknown): Done;
    /** Fields that `expected` does not have are ignored. */
    toMatchObject(expected: object): Done;
    toContain(part: unknown): Done;
    toMatch(pattern: RegExp | string): Done;
    toHaveLength(length: number): Done;
    toBeTruthy(): Done;
    toBeInstanceOf(type: abstract new (...parts: never[]) => unknown): Done;
    toBeGreaterThan(limit: number): Done;
    toBeLessThan(limit: number): Done;
    toThrow(message?: RegExp | string): Done;
  }
}

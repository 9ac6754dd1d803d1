// Answers for the model and the tools, and the record of what they were asked.

import { handle, notify } from "../bridge.ts";
import { equals, failure, mentions } from "./expect.ts";

type LlmCall = Ork.Test["llmCalls"][number];

interface Mock<Question, Answer> {
  fits(question: Question): boolean;
  next(): Answer;
}

export class Mocks {
  static current = new Mocks(false);

  readonly llmCalls: LlmCall[] = [];
  readonly toolCalls: Ork.ToolCall[] = [];
  readonly replies: Mock<string, Ork.MockReply>[] = [];
  readonly results: Mock<Ork.ToolCall, unknown>[] = [];
  /** Kept, as the script under test may catch it. */
  unmocked?: Error;

  /** When strict, no prompt reaches a real model. */
  constructor(readonly isStrict: boolean) {}
}

function responder<Question, Answer>(
  list: Mock<Question, Answer>[],
  fits: (question: Question) => boolean,
): Ork.Responder<Answer> {
  return {
    respond: (...answers) =>
      void list.push({ fits, next: () => (answers.length > 1 ? answers.shift() : answers[0]) as Answer }),
  };
}

function says(text: string, pattern: string | RegExp): boolean {
  return typeof pattern === "string"
    ? mentions(text.toLowerCase(), pattern.toLowerCase())
    : mentions(text, pattern);
}

const promptOf = (call: LlmCall) => call.messages.at(-1)?.content ?? "";

/** `fileRead` and `file_read` are one tool. */
const isSameTool = (a: string, b: string) =>
  a.replace(/[_-]/g, "").toLowerCase() === b.replace(/[_-]/g, "").toLowerCase();

handle("test.model", (call: LlmCall) => {
  const mocks = Mocks.current;
  mocks.llmCalls.push(call);
  const reply = mocks.replies.find((mock) => mock.fits(promptOf(call)))?.next();
  if (reply === undefined) {
    if (!mocks.isStrict) return null;
    mocks.unmocked = failure(
      `the model was called, and no test.mockLlm fits: ${JSON.stringify(promptOf(call).slice(0, 300))}`,
    );
    throw mocks.unmocked;
  }
  const { content = "", toolCalls = [] } = typeof reply === "string" ? { content: reply } : reply;
  return {
    content,
    toolCalls: toolCalls.map(({ name, input = {} }) => ({ id: "", name, arguments: input })),
  };
});

handle("test.tool", (call: Ork.ToolCall) => {
  Mocks.current.toolCalls.push(call);
  const mock = Mocks.current.results.find((each) => each.fits(call));
  const value = mock?.next();
  if (value instanceof Error) throw value;
  return mock ? { value: value ?? null } : {};
});

function assertCount(what: string, count: number, times: number | undefined): void {
  if (times === undefined ? count === 0 : count !== times)
    throw failure(`${what} was called ${count} times, not ${times ?? "at least once"}`);
}

export const mocking: Omit<Ork.Test, "command" | "crew"> = {
  mockLlm: {
    respond: (...answers) => responder(Mocks.current.replies, () => true).respond(...answers),
    when(given) {
      const pattern = typeof given === "object" && "prompt" in given ? given.prompt : given;
      return responder(Mocks.current.replies, (prompt) => says(prompt, pattern));
    },
  },
  mockTool(name) {
    notify("tools.standIn", { name });
    const when = (input: object) =>
      responder(
        Mocks.current.results,
        (call) => isSameTool(call.name, name) && equals(call.input, input, true),
      );
    return { when, ...when({}) };
  },
  replay(recording) {
    for (const line of recording.split("\n").filter((each) => each.trim())) {
      const { prompt, reply } = JSON.parse(line) as { prompt: string; reply: { message: Ork.SavedMessage } };
      const toolCalls = reply.message.toolCalls?.map((call) => ({ name: call.name, input: call.arguments }));
      const left = [{ content: reply.message.content, toolCalls }];
      Mocks.current.replies.push({
        fits: (asked) => asked === prompt && left.length > 0,
        next: () => left.pop() ?? "",
      });
    }
  },
  assertLlmCalled({ times, with: text = "" } = {}) {
    const fitting = Mocks.current.llmCalls.filter((call) =>
      call.messages.some((message) => says(message.content, text)),
    );
    assertCount(text ? `the model, with ${text},` : "the model", fitting.length, times);
  },
  assertToolCalled(name, { times, with: input = {} } = {}) {
    assertCount(
      name,
      Mocks.current.toolCalls.filter((call) => isSameTool(call.name, name) && equals(call.input, input, true))
        .length,
      times,
    );
  },
  get llmCalls() {
    return Mocks.current.llmCalls;
  },
  get toolCalls() {
    return Mocks.current.toolCalls;
  },
};

// The memory of a crew or an agent: values by key for the run, and texts that outlast it.

import { call } from "../bridge.ts";
import { asText, log } from "../console.ts";
import { checksOf, isCancellation, messageOf } from "../errors.ts";
import { Semaphore } from "../time.ts";

const check = checksOf("memory");
/** Of a stored value or a task's output, this much is searched and shown later. */
const MAX_TEXT = 4000;
const RECALLED_FOR_A_TASK = 3;

export interface MemoryOwner {
  /** Whose long-term memory it is. */
  scope: string;
  /** The crew was built with `memory()`. */
  remembers?: boolean;
}

type Recalled = Ork.Recollection & { stored?: string };

const idOf = (key: string) => `key:${key}`;
const clipped = (text: string) => text.slice(0, MAX_TEXT).toWellFormed();

export class Memory implements Ork.Memory {
  readonly #values = new Map<string, unknown>();
  /** So that the second of two like texts meets the first, and a delete comes after its store. */
  readonly #writing = new Semaphore();
  readonly #owner: () => MemoryOwner;

  constructor(owner: () => MemoryOwner) {
    this.#owner = owner;
  }

  #write<T>(method: string, args: object): Promise<T> {
    return this.#writing.run(() => call<T>(`memory.${method}`, { ...args, scope: this.#owner().scope }));
  }

  #recall(query: string, count: number): Promise<Recalled[]> {
    return call("memory.recall", { scope: this.#owner().scope, query, count });
  }

  store = async (key: string, value: unknown) => {
    this.#values.set(key, value);
    if (!this.#owner().remembers) return;
    const text = clipped(`${key}: ${asText(value)}`);
    await lenient(this.#write("remember", { id: idOf(key), text, stored: asText({ key, value }) }));
  };

  get = async <T>(key: string) => this.#values.get(key) as T | undefined;

  delete = async (key: string) => {
    const existed = this.#values.delete(key);
    return (this.#owner().remembers && (await lenient(this.forget(idOf(key))))) || existed;
  };

  search = async (query: string, count = 5) => {
    const found = [...this.#values]
      .filter(([key, value]) => `${key}\n${asText(value)}`.toLowerCase().includes(query.toLowerCase()))
      .map(([id, value]) => ({ id, score: 1, value }));
    if (this.#owner().remembers && found.length < count) {
      const earlier = (await lenient(this.#recall(query, count + this.#values.size))) ?? [];
      found.push(...earlier.map(asHit).filter(({ id }) => !this.#values.has(id)));
    }
    return found.slice(0, count);
  };

  remember: Ork.Memory["remember"] = async (text, options = {}) => {
    const { importance, id } = check.object("remember", options);
    return await this.#write("remember", { text: check.text("remember", text), importance, id });
  };

  recall = async (query: string, count = 5) =>
    (await this.#recall(query, check.count("recall", count))).map(({ stored, ...rest }) => rest);

  forget = async (id: string) => await this.#write<boolean>("forget", { id: check.text("forget", id) });
}

function asHit({ id, score, text, stored }: Recalled): { id: string; score: number; value: unknown } {
  // A value that refers to itself was stored as a note that says so.
  if (!stored?.startsWith("{")) return { id, score, value: text };
  const { key, value } = JSON.parse(stored) as { key: string; value: unknown };
  return { id: key, score, value };
}

/** For what `memory()` adds: a run does not fail because its long-term memory does. */
async function lenient<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (isCancellation(error)) throw error;
    log.warn(`long-term memory was not used: ${messageOf(error)}`);
    return undefined;
  }
}

/** What earlier runs hold about a task, as a part of its prompt. */
export async function recallFor(memory: Memory, task: string): Promise<string[]> {
  if (!(await call<boolean>("memory.learns"))) return [];
  const found = (await lenient(memory.recall(clipped(task), RECALLED_FOR_A_TASK))) ?? [];
  const notes = found.map(({ text }) => clipped(text)).join("\n\n");
  return notes ? [`From earlier runs, and perhaps out of date:\n${notes}`] : [];
}

export async function learn(memory: Memory, outputs: [task: string, output: string][]): Promise<void> {
  if (!(await call<boolean>("memory.learns"))) return;
  for (const [task, output] of outputs)
    await lenient(memory.remember(clipped(`Task: ${task.slice(0, MAX_TEXT / 8)}\nResult: ${output}`)));
}

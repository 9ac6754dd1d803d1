// What agents share: topics and queues.

import { currentScope, type Scope, startTimer } from "../bridge.ts";
import { checksOf, errors } from "../errors.ts";
import { Fifo } from "../fifo.ts";
import { locks, milliseconds } from "../time.ts";
import type { Stages } from "./stages.ts";

const check = checksOf("queue");

export class Topic<T> implements Ork.Topic<T> {
  readonly #subscriptions = new Set<{ handler(event: Ork.TopicEvent<T>): unknown }>();
  readonly #stages: Stages;

  constructor(
    private readonly isParallel: boolean,
    stages: Stages,
  ) {
    this.#stages = stages;
  }

  declare(schemaId?: string): this {
    this.#stages.declare(schemaId);
    return this;
  }

  subscribe(handler: (event: Ork.TopicEvent<T>) => unknown) {
    this.#stages.allow("subscribe");
    const subscription = { handler };
    this.#subscriptions.add(subscription);
    return { unsubscribe: () => void this.#subscriptions.delete(subscription) };
  }

  async publish(value: T): Promise<void> {
    this.#stages.admit("publish", value);
    const subscriptions = [...this.#subscriptions];
    let isStopped = false;
    const event = {
      value,
      handlerCount: 0,
      maxHandlers: subscriptions.length,
      markHandled: () => void event.handlerCount++,
      stopPropagation() {
        isStopped = true;
      },
      lock: locks(),
    };
    if (this.isParallel) await Promise.all(subscriptions.map(async ({ handler }) => handler(event)));
    else for (const { handler } of subscriptions) if (!isStopped) await handler(event);
  }
}

interface Waiter<T> {
  scope: Scope;
  resolve(value: T): void;
  reject(reason: unknown): void;
}

export class Queue<T> implements Ork.Queue<T> {
  readonly #items = new Fifo<T>();
  readonly #waiters = new Set<Waiter<T>>();
  /** An agent's inbox has none. */
  readonly #stages?: Stages;

  constructor(
    private readonly name: string,
    stages?: Stages,
  ) {
    this.#stages = stages;
  }

  declare(schemaId?: string): this {
    this.#stages?.declare(schemaId);
    return this;
  }

  get length() {
    return this.#items.length;
  }

  peek = () => {
    this.#stages?.allow("peek");
    return this.#items.peek();
  };
  info = () => ({ length: this.length, waiters: this.#waiters.size });

  push(value: T): void;
  push(value: T, options: { id: string }): boolean;
  push(value: T, options?: { id?: string }): boolean | undefined {
    const id = options?.id === undefined ? undefined : check.text("push's id", options.id);
    const isNew = this.#stages?.admit("push", value, id) ?? true;
    if (isNew) this.#deliver(value);
    return id === undefined ? undefined : isNew;
  }

  #deliver(value: T): void {
    for (const waiter of this.#waiters) {
      // One whose agent has ended would lose the value.
      if (waiter.scope.reason === undefined) {
        waiter.resolve(value);
        return;
      }
      this.#waiters.delete(waiter);
    }
    this.#items.push(value);
  }

  async pop({ timeout }: { timeout?: Ork.Duration } = {}): Promise<T> {
    this.#stages?.allow("pop");
    if (this.length > 0) return this.#taken(this.#items.shift() as T);
    const scope = currentScope();
    const timeoutMs = timeout == null ? undefined : milliseconds(timeout);
    const stops: (() => void)[] = [];
    const outcome = await new Promise<{ value: T } | { reason: unknown } | "late">((resolve) => {
      const settle: typeof resolve = (outcome) => {
        this.#waiters.delete(waiter);
        resolve(outcome);
      };
      const waiter: Waiter<T> = {
        scope,
        resolve: (value) => settle({ value }),
        reject: (reason) => settle({ reason }),
      };
      this.#waiters.add(waiter);
      stops.push(scope.onCancel(waiter.reject));
      if (timeoutMs !== undefined) stops.push(startTimer(timeoutMs, () => settle("late")));
    });
    for (const stop of stops) stop();
    if (outcome === "late")
      throw new errors.ReceiveTimeoutError(`timeout: nothing came to ${this.name} in ${timeoutMs} ms`, {
        timeoutMs: timeoutMs ?? 0,
      });
    if ("reason" in outcome) throw outcome.reason;
    return this.#taken(outcome.value);
  }

  #taken(value: T): T {
    this.#stages?.report("pop", "ok");
    return value;
  }

  kick(): void {
    this.#stages?.allow("kick");
    for (const waiter of this.#waiters)
      waiter.reject(
        new errors.WaiterKickedError(`the queue ${this.name} was kicked`, { queueName: this.name }),
      );
  }
}

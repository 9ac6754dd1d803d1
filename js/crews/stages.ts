// The stages that a message passes on its way into a topic or queue: links, schema, idempotency.
// What became of it is reported to the host when that logs or traces events.

import { callSync, notify } from "../bridge.ts";
import { errors, isCancellation, messageOf, misuse } from "../errors.ts";

/** What a crew's builder declared. */
export interface Declarations {
  name: string;
  links?: Ork.Links;
  /** JSON text, by id. */
  schemas?: ReadonlyMap<string, string>;
}

/** `Orkeon:Events`; see src/calls/events.rs. */
interface Policy {
  isObserved: boolean;
  isClosed: boolean;
  capacity: number;
}

type Sending = "publish" | "push";
type Receiving = "subscribe" | "pop" | "peek" | "kick";

let settings: Policy | undefined;

function policy(): Policy {
  try {
    settings ??= callSync<Policy>("events.policy");
    return settings;
  } catch (error) {
    // An agent that was cancelled cannot ask the host, but may still tell the others.
    if (isCancellation(error)) return { isObserved: false, isClosed: false, capacity: Infinity };
    throw error;
  }
}

/** The schema as text, once the host has found it valid. */
export function checkedSchema(id: string, schema: object): string {
  try {
    const text = JSON.stringify(schema);
    callSync("events.check", { schema: text });
    return text;
  } catch (error) {
    throw isCancellation(error) ? error : misuse(`crewBuilder().eventSchema(${id}): ${messageOf(error)}`);
  }
}

/** `*` in a pattern is any text. */
function matches(pattern: string, name: string): boolean {
  const parts = pattern.split("*").map((part) => part.replace(/[\\^$.+?()[\]{}|]/g, "\\$&"));
  return new RegExp(`^${parts.join(".*")}$`, "s").test(name);
}

/** The stages of one topic or queue. */
export class Stages {
  readonly #linked: Partial<Record<keyof Ork.Links, boolean>> = {};
  /** Oldest first. */
  readonly #ids = new Set<string>();
  #schemaId?: string;

  constructor(
    private readonly crew: Declarations,
    private readonly name: string,
  ) {}

  /** Holds every later message to a schema, whoever sends it. */
  declare(schemaId: string | undefined): void {
    if (schemaId === undefined || schemaId === this.#schemaId) return;
    if (!this.crew.schemas?.has(schemaId)) {
      const advice = "register it with crewBuilder().eventSchema(id, schema)";
      throw this.#schemaError(`the crew ${this.crew.name} has no schema ${schemaId}; ${advice}`, schemaId);
    }
    if (this.#schemaId !== undefined)
      throw this.#schemaError(`${this.name} has the schema ${this.#schemaId} already`, schemaId);
    this.#schemaId = schemaId;
  }

  /** Throws if the message is refused. False for a duplicate. */
  admit(operation: Sending, value: unknown, id?: string): boolean {
    this.#needLink("send", operation);
    const misfit = this.#misfit(value);
    if (misfit !== null) {
      this.report(operation, "invalid", id);
      const schemaId = this.#schemaId ?? "";
      throw this.#schemaError(`a message for ${this.name} does not fit ${schemaId}: ${misfit}`, schemaId);
    }
    const isNew = id === undefined || this.#remember(id);
    this.report(operation, isNew ? "ok" : "duplicate", id);
    return isNew;
  }

  allow(operation: Receiving): void {
    this.#needLink("receive", operation);
  }

  report(operation: Sending | Receiving, outcome: "ok" | "duplicate" | "invalid" | "unlinked", id?: string) {
    if (!policy().isObserved) return;
    const { crew, name } = this;
    notify("events.report", { crew: crew.name, name, operation, outcome, id, schema: this.#schemaId });
  }

  #needLink(direction: keyof Ork.Links, operation: Sending | Receiving): void {
    const { links, name: crewName } = this.crew;
    if (links)
      this.#linked[direction] ??= links[direction]?.some((each) => matches(each, this.name)) ?? false;
    if (links ? this.#linked[direction] : !policy().isClosed) return;
    this.report(operation, "unlinked");
    const why = links ? "its links leave that out" : "Orkeon:Events:LinkPolicy is Closed";
    const advice = `add it to crewBuilder().links({ ${direction}: [...] })`;
    throw new errors.EventLinkError(
      `the crew ${crewName} may not ${direction} on ${this.name}, as ${why}; ${advice}`,
      { crewName, eventName: this.name, direction },
    );
  }

  #misfit(value: unknown): string | null {
    if (this.#schemaId === undefined) return null;
    const schema = this.crew.schemas?.get(this.#schemaId);
    try {
      // `toJSON` makes a function or `undefined` null, where the key would else be left out.
      const toJSON = () => JSON.parse(JSON.stringify(value) ?? "null");
      return callSync<string | null>("events.check", { schema, value: { toJSON } });
    } catch (error) {
      if (isCancellation(error)) throw error;
      return `it is not JSON (${messageOf(error)})`;
    }
  }

  /** False for an id that is known. */
  #remember(id: string): boolean {
    if (this.#ids.has(id)) return false;
    this.#ids.add(id);
    if (this.#ids.size > policy().capacity) this.#ids.delete(this.#ids.values().next().value as string);
    return true;
  }

  #schemaError(message: string, schemaId: string): Error {
    return new errors.EventSchemaError(message, { eventName: this.name, schemaId });
  }
}

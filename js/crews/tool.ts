// `toolBuilder()`.

import { checksOf } from "../errors.ts";

const check = checksOf("toolBuilder()");

interface Offer {
  name: string;
  description: string;
  schema: object;
  access: Ork.Access;
  /** See `Scripted` in src/tools/mod.rs. */
  delegates?: boolean;
}

export class BuiltTool<Input = unknown, Output = unknown> implements Ork.Tool<Input, Output> {
  readonly name: string;
  readonly description: string;

  constructor(
    readonly offer: Offer,
    readonly execute: (input: Input, ctx?: unknown) => Output,
  ) {
    [this.name, this.description] = [offer.name, offer.description];
  }
}

/** A tool that hands work to an agent. Each of `fields` is required text. */
export function delegatingTool<Field extends string>(
  about: Pick<Offer, "name" | "description" | "access">,
  fields: Record<Field, object>,
  run: (input: Record<Field, string>) => unknown,
): BuiltTool {
  const properties = Object.fromEntries(
    Object.entries<object>(fields).map(([name, more]) => [name, { type: "string", ...more }]),
  );
  const schema = { type: "object", properties, required: Object.keys(fields) };
  return new BuiltTool({ ...about, schema, delegates: true }, (input) => run(input as Record<Field, string>));
}

export class ToolBuilder<Input, Output> implements Ork.ToolBuilder<Input, Output> {
  readonly #offer: Partial<Offer> = {};
  #run?: (input: Input, ctx?: unknown) => Ork.Awaitable<Output>;

  name(name: string) {
    this.#offer.name = check.need(
      "name",
      name,
      typeof name === "string" && /^[\w-]{1,64}$/.test(name),
      "at most 64 letters, digits, _ and -",
    );
    return this;
  }

  description(text: string) {
    this.#offer.description = check.text("description", text);
    return this;
  }

  withSchema(schema: object) {
    const isPair = "input" in check.object("withSchema", schema) && !("type" in schema);
    this.#offer.schema = isPair ? Reflect.get(schema, "input") : schema;
    return this;
  }

  access(access: Ork.Access) {
    this.#offer.access = check.oneOf("access", access, ["read", "edit", "execute"]);
    return this;
  }

  execute(run: (input: Input, ctx?: unknown) => Ork.Awaitable<Output>) {
    this.#run = check.callback("execute", run);
    return this;
  }

  build() {
    const {
      name,
      description = "",
      schema = { type: "object", properties: {} },
      access = "execute",
    } = this.#offer;
    return new BuiltTool(
      { name: check.given("name", name), description, schema, access },
      check.given("execute", this.#run),
    );
  }
}

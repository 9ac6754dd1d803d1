// JSON Schemas that carry their TypeScript types, so that what a role must answer is written once.

export type Shape<T> = { readonly type: string; readonly __value?: T };
export type Infer<S> = S extends Shape<infer T> ? T : never;

function shape<T>(type: string, keywords: object): Shape<T> {
  return { type, ...keywords };
}

export function text(description?: string): Shape<string> {
  return shape("string", { minLength: 1, description });
}

export function flag(description?: string): Shape<boolean> {
  return shape("boolean", { description });
}

export function oneOf<const T extends string>(values: readonly T[]): Shape<T> {
  return shape("string", { enum: values });
}

export function list<T>(items: Shape<T>, minItems = 0, maxItems?: number): Shape<T[]> {
  return shape("array", { items, minItems: minItems || undefined, maxItems });
}

export function record<Fields extends Record<string, Shape<unknown>>>(
  properties: Fields,
): Shape<{ [Key in keyof Fields]: Infer<Fields[Key]> }> {
  return shape("object", { properties, required: Object.keys(properties) });
}

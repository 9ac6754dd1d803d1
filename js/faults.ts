// Errors as they cross the channel: see runtime/src/fault.rs.

export interface Fault {
  name: string;
  message: string;
  stack?: string[];
  fields?: Record<string, unknown>;
}

type ErrorClass = { prototype: Error };

const classes = new Map<string, ErrorClass>([
  ["TypeError", TypeError],
  ["RangeError", RangeError],
]);

/** Makes host errors of this name instances of `errorClass`. Its constructor is not called. */
export function registerFault(name: string, errorClass: ErrorClass): void {
  classes.set(name, errorClass);
}

export function fromFault(fault: unknown): Error {
  const { name, message, stack, fields } = fault as Fault;
  const error = new Error(message);
  Object.setPrototypeOf(error, (classes.get(name) ?? Error).prototype);
  Object.defineProperty(error, "name", { value: name, writable: true, configurable: true });
  // An error thrown in a callback keeps the frames of where it was thrown.
  if (stack) error.stack = [`${name}: ${message}`, ...stack].join("\n    at ");
  // Scripts written for Orkeon tell host errors apart by their .NET name.
  return Object.assign(error, { clrType: name.replace(/Error$/, "Exception"), ...fields });
}

/** The frames that lie in scripts, innermost first. */
export function scriptFrames(error: Error): string[] {
  const frames = String(error.stack ?? "").match(/(?<=^ +at ).*(?:file|ork):\/.*/gm);
  return frames ?? [];
}

export function toFault(thrown: unknown): Fault {
  try {
    if (!(thrown instanceof Error)) {
      return {
        name: "Error",
        message: (typeof thrown === "object" && JSON.stringify(thrown)) || String(thrown),
      };
    }
    const plain = Object.entries(thrown).filter(([, value]) =>
      /^(string|number|boolean)$/.test(typeof value),
    );
    const name = String(thrown.name);
    const message = String(thrown.message);
    return { name, message, stack: scriptFrames(thrown), fields: Object.fromEntries(plain) };
  } catch {
    return { name: "Error", message: "the script threw a value that cannot be shown" };
  }
}

// What a command file defines while it loads, and how the host then runs those definitions.
// The host checks each definition (src/scripts/definition.rs) and parses the arguments.

import { currentScope, handle } from "../bridge.ts";
import { scriptFrames } from "../faults.ts";
import { commandContext } from "./context.ts";

type Definer = "defineCommand" | "defineAsyncCommand" | "defineTool" | "defineHook";

interface Defined {
  definer: Definer;
  fields: Record<string, unknown>;
  /** Where the definition was made. Its stack is read only if the host asks. */
  site: Error;
}

const FUNCTIONS = ["handler", "dispatch", "completed", "execute"] as const;

const defined: Defined[] = [];
let loading = false;

function definer(name: Definer) {
  return (fields: object): void => {
    if (!loading) throw new Error(`${name} can only be called while a *.cmd.ts file loads`);
    if (typeof fields !== "object" || fields === null) throw new TypeError(`${name} expects an object`);
    defined.push({ definer: name, fields: fields as Record<string, unknown>, site: new Error() });
  };
}

export const definers: Pick<typeof globalThis, Definer> = {
  defineCommand: definer("defineCommand"),
  defineAsyncCommand: definer("defineAsyncCommand"),
  defineTool: definer("defineTool"),
  defineHook: definer("defineHook"),
};

handle("file.evaluate", async ({ url }: { url: string }) => {
  loading = true;
  try {
    await import(url);
  } finally {
    loading = false;
  }
});

/** The same shape as runtime/src/syntax/scan.rs reads from the text. */
handle("file.describe", ({ url }: { url: string }) =>
  defined.map(({ definer, fields, site }) => {
    const frame = scriptFrames(site).find((found) => found.includes(url));
    const [, line = 1, column = 1] = frame?.match(/:(\d+):(\d+)\)?$/) ?? [];
    // A class keeps its methods in its prototype.
    const keys = [...Object.keys(fields), ...FUNCTIONS.filter((key) => key in fields)];
    const shown = keys.map((key) => [key, typeof fields[key] === "function" || fields[key]]);
    return { definer, fields: Object.fromEntries(shown), line: Number(line), column: Number(column) };
  }),
);

interface Invocation {
  /** The definition's position in its file. */
  index: number;
  member: (typeof FUNCTIONS)[number];
  /** The name that the host knows it by. */
  name: string | null;
  argument: unknown;
  command: Ork.CommandContext["command"];
}

handle("definition.run", async ({ index, name, member, argument, command }: Invocation) => {
  const scope = currentScope();
  const { definer, fields } = defined[index] ?? {};
  if (name !== null && fields?.name !== name)
    throw new Error(
      `its file no longer defines ${name} in the same place; make it define the same on each load`,
    );
  const run = fields?.[member];
  if (typeof run !== "function") throw new TypeError(`${command.name}: "${member}" must be a function`);
  let value: unknown = await run.call(fields, argument, commandContext(command, scope));
  await scope.drain();
  if (definer === "defineCommand" || definer === "defineAsyncCommand") value = commandResult(value);
  return { value, lingers: scope.calls.size > 0 };
});

function commandResult(returned: unknown): Ork.CommandResult {
  const { exit, failed, message } = Object(returned) as Record<string, unknown>;
  const text = typeof message === "object" ? JSON.stringify(message, null, 2) : String(message);
  return { exit: exit === true, failed: failed === true, message: message == null ? undefined : text };
}

/** The host keeps a finished command's rights until its timers have fired. */
handle("scope.quiet", () => currentScope().quiet());

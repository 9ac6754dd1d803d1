// `tools.*`: each of the host's tools as a function.

import { call, callSync } from "./bridge.ts";
import { isCancellation } from "./errors.ts";

type Listed = Pick<Ork.ToolInfo, "name" | "access" | "builtIn">;
type Member = (input?: object) => Promise<unknown>;

/** An error shows the first of these that the input has. */
const SUBJECTS = [
  "path",
  "file_path",
  "virtual_path",
  "url",
  "endpoint",
  "fqn",
  "symbol",
  "query",
  "q",
  "name",
];

function memberName(name: string): string {
  return name
    .replace(/[_-]+(.?)/g, (_, next: string) => next.toUpperCase())
    .replace(/^./, (first) => first.toLowerCase());
}

async function callTool<T>(name: string, input: object = {}): Promise<T> {
  try {
    const result = await call<T>("tools.call", { name, input });
    const { success, error, errors } = Object(result) as Record<string, unknown>;
    if (success === false) throw new Error(String(error ?? errors ?? "it reported no success"));
    return result;
  } catch (error) {
    if (!(error instanceof Error) || isCancellation(error)) throw error;
    const key = SUBJECTS.find((subject) => subject in Object(input));
    const subject = key ? ` [${key}=${String(Reflect.get(input, key)).slice(0, 300)}]` : "";
    throw Object.assign(error, { message: `tools.${memberName(name)} failed${subject}: ${error.message}` });
  }
}

export function listTools(): Ork.ToolInfo[] {
  const describe = (name: string) => () =>
    callSync<ReturnType<Ork.ToolInfo["describe"]>>("tools.describe", { name });
  return callSync<Listed[]>("tools.list").map((tool) => ({
    ...tool,
    Name: tool.name,
    describe: describe(tool.name),
  }));
}

const members: Record<string | symbol, Member> = Object.defineProperty({}, "call", { value: callTool });

/** Scripts add tools as they load, so the host is asked again for a name that is not known. */
function knowing(name?: string | symbol): typeof members {
  if (typeof name === "symbol" || (name !== undefined && name in members)) return members;
  for (const tool of callSync<Listed[]>("tools.list"))
    members[memberName(tool.name)] ??= (input) => callTool(tool.name, input);
  return members;
}

export const tools = new Proxy(members, {
  get: (_, name) => knowing(name)[name],
  has: (_, name) => name in knowing(name),
  ownKeys: () => Reflect.ownKeys(knowing()),
  getOwnPropertyDescriptor: (_, name) => Reflect.getOwnPropertyDescriptor(knowing(name), name),
}) as unknown as Ork.Tools;

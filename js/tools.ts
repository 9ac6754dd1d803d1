// `tools.*`: each of the host's tools as a function.

import { call, callSync } from "./bridge.ts";
import { isCancellation } from "./errors.ts";

interface Listed {
  tools: Pick<Ork.ToolInfo, "name" | "access" | "builtIn" | "server">[];
  /** Every MCP server is connected. */
  complete: boolean;
}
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

/** Waits for the MCP servers that may bring the `awaited` tools. `*` is every tool. */
export function listTools(awaited = ["*"]): Ork.ToolInfo[] {
  const describe = (name: string) => () =>
    callSync<ReturnType<Ork.ToolInfo["describe"]>>("tools.describe", { name });
  return callSync<Listed>("tools.list", { awaited }).tools.map((tool) => ({
    ...tool,
    Name: tool.name,
    describe: describe(tool.name),
  }));
}

const members: Record<string | symbol, Member> = Object.defineProperty({}, "call", { value: callTool });

/** What JavaScript itself looks for on any object. */
const PROBES = ["then", "toJSON"];

/** Scripts and servers add tools as they go. Gives whether a server may have more. */
function learn(awaited: string[]): boolean {
  const { tools, complete } = callSync<Listed>("tools.list", { awaited });
  for (const tool of tools) members[memberName(tool.name)] ??= (input) => callTool(tool.name, input);
  return !complete;
}

/** A name that a server may yet bring is a function at once, and only calling it waits. */
function member(name: string | symbol): Member | undefined {
  if (typeof name === "symbol" || name in members) return members[name];
  const mayCome = learn([]);
  if (name in members || !mayCome || PROBES.includes(name)) return members[name];
  return async (input) => callTool(await call<string>("tools.member", { name }), input);
}

/** Whether a tool exists can be told only once the servers have answered. */
function knowing(name?: string | symbol): typeof members {
  const isKnown = () => typeof name === "symbol" || (name !== undefined && name in members);
  if (!isKnown() && learn([]) && !isKnown()) learn(["*"]);
  return members;
}

export const tools = new Proxy(members, {
  get: (_, name) => member(name),
  has: (_, name) => name in knowing(name),
  ownKeys: () => Reflect.ownKeys(knowing()),
  getOwnPropertyDescriptor: (_, name) => Reflect.getOwnPropertyDescriptor(knowing(name), name),
}) as unknown as Ork.Tools;

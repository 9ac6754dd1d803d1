// The assistant's tools. The host leaves out those that the mode or a rule would always refuse.

import type { AgentKind } from "../../commands/lib/agents.ts";
import type { Project } from "./context.ts";

const CORE = ["file_read", "glob", "grep", "edit_file", "file_write", "shell_command"];
const MORE = [
  "directory_read",
  "web_scrape",
  "codebase_search",
  "symbol_source",
  "impact_analysis",
  "node_outline",
];
const SUB_AGENT_STEPS = 30;
const EXPLORE = "Has a read-only agent look into something, and gives its report. Several can run at once.";
const SPAWN = "Gives a task that stands alone to another agent, and gives its report.";

function tool<Input>(
  name: string,
  description: string,
  properties: object,
  access: Ork.Access,
  run: (input: Input) => unknown,
) {
  const schema = { type: "object", properties, required: Object.keys(properties) };
  return toolBuilder<Input>()
    .name(name)
    .description(description)
    .withSchema(schema)
    .access(access)
    .execute(run)
    .build();
}

function listed(all: { name: string; description: string }[]): object {
  return {
    type: "string",
    enum: all.map((each) => each.name),
    description: all.map((each) => `${each.name}: ${each.description}`).join("; "),
  };
}

function todoWrite(): Ork.AnyTool {
  const item = {
    type: "object",
    properties: {
      text: { type: "string" },
      status: { type: "string", enum: ["pending", "in_progress", "done"] },
    },
    required: ["text", "status"],
  };
  const about = "Replaces your to-do list. Keep one for work of three steps or more.";
  return tool(
    "todo_write",
    about,
    { todos: { type: "array", items: item } },
    "read",
    async ({ todos }: { todos: [] }) => {
      console.log((await import("../../commands/lib/todos.ts")).saveTodos(todos));
      return "Saved.";
    },
  );
}

function subAgents(
  name: string,
  about: string,
  kinds: AgentKind[],
  llm: Ork.Llm,
  permissionMode: Ork.Mode,
): Ork.AnyTool {
  const run = async ({ agent, task }: { agent: string; task: string }) => {
    const { prompt = "", tools = [] } = kinds.find((kind) => kind.name === agent) ?? {};
    const role = prompt.replace(
      /\{\{(TASK|CWD|PLATFORM)\}\}/g,
      (_, key) => ({ TASK: task, CWD: "/workspace" })[key as string] ?? "POSIX",
    );
    const system = `${role}\nThe project is in /workspace. Only your final answer is passed on.`;
    const config = services.get("config");
    const maxIterations = Number(config.get("agent.maxIterations") ?? SUB_AGENT_STEPS);
    const seconds = config.get("agent.timeoutSeconds");
    const clock = new AbortController();
    const timer = seconds === null ? undefined : setTimeout(() => clock.abort(), Number(seconds) * 1000);
    try {
      return (await llm.act(task, { system, tools, permissionMode, maxIterations, signal: clock.signal }))
        .output;
    } catch (error) {
      throw clock.signal.aborted
        ? new Error(`the agent was stopped after ${seconds} s (agent.timeoutSeconds)`)
        : error;
    } finally {
      clearTimeout(timer);
    }
  };
  return tool(
    name,
    about,
    { agent: listed(kinds), task: { type: "string" } },
    kinds.every((kind) => kind.readsOnly) ? "read" : "execute",
    run,
  );
}

async function memoryTools(): Promise<Ork.AnyTool[]> {
  const { PROPOSAL, propose, recall } = await import("../../commands/lib/memory.ts");
  const find = async ({ query }: { query: string }) =>
    (await recall(query)).map(({ title, body }) => ({ title, body }));
  return [
    tool(
      "memory_recall",
      "Searches what the team has learned about this project.",
      { query: { type: "string" } },
      "read",
      find,
    ),
    tool(
      "memory_push",
      "Proposes a lasting fact for the team's memory. The user reviews it.",
      PROPOSAL.properties,
      "edit",
      propose,
    ),
  ];
}

/** The model proposes memories; it does not write them. */
export function guardMemory({ name, input }: Ork.ToolCall): "allow" | { deny: string } {
  const folder = new URL(
    `${services.get("config").get("memory.dir") ?? ".orkeon/memory"}/`,
    "file:///workspace/",
  ).pathname;
  const writesThere =
    /write|edit/.test(name) &&
    new URL(String(input.path).replace(/\/+/g, "/"), "file:///workspace/").pathname.startsWith(folder);
  return writesThere ? { deny: "the shared memory changes only through memory_push" } : "allow";
}

/** The MCP tools that `tools.extra` names. The turn waits for their servers, and for no other. */
async function extraTools(mode: Ork.Mode): Promise<string[]> {
  const offersWrites = mode !== "plan" && mode !== "dontAsk";
  const entries = (services.get("config").get("tools.extra") ?? "").split(/[\s,]+/).filter(Boolean);
  const wanted = entries.flatMap((entry) => {
    const [, name, kind] = entry.match(/^([\w-]+|\*)(?::(read|write))?$/i) ?? [];
    if (!name) console.warn(`tools.extra: ${entry} is ignored; write name, name:read or name:write`);
    const isOffered = offersWrites || kind?.toLowerCase() === "read";
    return name && (isOffered || name === "*") ? [{ name, isOffered }] : [];
  });
  if (wanted.length === 0) return [];
  const mcp = services.get("mcp");
  await mcp.ready(wanted.map(({ name }) => name));
  const known = mcp.toolsSoFar();
  return wanted.flatMap(({ name, isOffered }) => {
    const fits = (tool: Ork.ToolInfo) =>
      name === "*"
        ? tool.server && (isOffered || tool.access === "read")
        : tool.name.toLowerCase() === name.toLowerCase();
    const found = known.filter(fits).map((tool) => tool.name);
    if (found.length === 0 && name !== "*")
      console.warn(`tools.extra names ${name}, but no tool has that name; /mcp shows the servers`);
    return found;
  });
}

export async function toolbox(
  llm: Ork.Llm,
  project: Project,
  mode: Ork.Mode,
  extra: string[] | string = [],
): Promise<(string | Ork.AnyTool)[]> {
  const { agents, skills, isSmall, sharesMemory } = project;
  const users = services
    .get("mcp")
    .toolsSoFar()
    .filter((each) => !each.builtIn && !each.server)
    .map((each) => each.name);
  const named = [
    ...CORE,
    ...users,
    ...(await extraTools(mode)),
    ...([extra]
      .flat()
      .join(",")
      .match(/(?<!:)\b[\w-]+/g) ?? []),
  ];
  const read = (input: { name: string }) => skills.find((skill) => skill.name === input.name)?.text();
  const skill =
    skills.length > (isSmall ? 1 : 0)
      ? [
          tool(
            "skill",
            "Reads the instructions for a kind of task. Do so first when one fits.",
            { name: listed(skills) },
            "read",
            read,
          ),
        ]
      : [];
  if (isSmall) return [...named, ...skill];
  // Who forbids spawn_agent means every sub-agent.
  const delegates = !services
    .get("permissions")
    .list()
    .some((rule) => rule.toLowerCase() === "deny spawn_agent");
  const readers = agents.filter((kind) => kind.readsOnly);
  const workers = agents.filter((kind) => !kind.readsOnly);
  return [
    ...named,
    ...MORE.filter((name) => mode !== "plan" || name !== "web_scrape"),
    ...skill,
    todoWrite(),
    ...(delegates
      ? [
          subAgents("explore", EXPLORE, readers, llm, mode),
          subAgents("spawn_agent", SPAWN, workers, llm, mode),
        ]
      : []),
    ...(sharesMemory ? await memoryTools() : []),
  ];
}

// The kinds of sub-agent: the built-in ones, and those saved as Markdown.

import { findFiles, readMarkdown, stem } from "./files.ts";

export interface AgentKind {
  name: string;
  description: string;
  prompt: string;
  tools: string[];
  /** It only reads local files, so it needs no question, and several can run at once. */
  readsOnly: boolean;
  path?: string;
}

export const AGENTS_FOLDER = ".orkeon/agents";

const READING = ["file_read", "glob", "grep", "directory_read"];
const EVERYTHING = [...READING, "edit_file", "file_write", "shell_command"];

const BUILT_IN: AgentKind[] = [
  {
    name: "explore",
    description: "finds things in the code",
    prompt: "Search the project, and report what you find, with paths.",
    tools: READING,
    readsOnly: true,
  },
  {
    name: "plan",
    description: "plans a change",
    prompt: "Read what you need, then give a plan in numbered steps.",
    tools: READING,
    readsOnly: true,
  },
  {
    name: "review",
    description: "reviews changes",
    prompt: "Review the changes. Report real faults, worst first, each with its place.",
    tools: [...READING, "shell_command"],
    readsOnly: true,
  },
  {
    name: "bash",
    description: "runs commands",
    prompt: "Do the task with the shell, and report the outcome.",
    tools: ["shell_command"],
    readsOnly: false,
  },
  {
    name: "general",
    description: "does any task",
    prompt: "Do the task, check it, and report what you changed.",
    tools: EVERYTHING,
    readsOnly: false,
  },
];

/** Only names count: not the pattern of `Bash(git *)`, a comment, or a tool that is set to false. */
function toolsOf(list = ""): string[] {
  if (/^\W*(\*|all)\W*$|^$/i.test(list)) return EVERYTHING;
  return list.replace(/\([^)]*\)|#.*|[\w-]+: *false|: *true/gi, " ").match(/[\w-]+/g) ?? [];
}

async function read(path: string): Promise<AgentKind[]> {
  const { fields, body } = await readMarkdown(path);
  const named = toolsOf(fields.tools);
  const readsOnly = named.every((tool) =>
    /^(file_read|read_file|read|glob|grep|directory_read|list_directory|ls)$/i.test(tool),
  );
  return body
    ? [
        {
          name: fields.name || stem(path),
          description: fields.description ?? "",
          prompt: body,
          tools: named,
          readsOnly,
          path,
        },
      ]
    : [];
}

/** A saved agent replaces a built-in one of its name. */
export async function findAgents(has: (folder: string) => boolean = () => true): Promise<AgentKind[]> {
  const found = await Promise.all(
    [".orca", ".orkeon"].filter(has).map((folder) => findFiles(`${folder}/agents`, "*.md")),
  );
  const saved = (await Promise.all(found.flat().map(read))).flat();
  return [...new Map([...BUILT_IN, ...saved].map((kind) => [kind.name, kind])).values()];
}

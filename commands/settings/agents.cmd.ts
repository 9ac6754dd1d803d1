import { AGENTS_FOLDER, findAgents } from "../lib/agents.ts";

defineCommand({
  name: "agents",
  description: "List, show, add or remove the assistant's sub-agents",
  args: {
    action: { type: "string", choices: ["list", "show", "add", "remove"], default: "list" },
    name: { type: "string" },
    prompt: { type: "string[]", description: "What the agent does" },
  },
  async handler({ action, name, prompt }, ctx) {
    const all = await findAgents();
    const found = all.find((kind) => kind.name === name);
    if (action === "list")
      return ctx.table(
        all.map((kind) => ({
          agent: kind.name,
          from: kind.path ?? "built-in",
          description: kind.description,
        })),
      );
    if (action === "add") {
      if (!name?.match(/^[a-z][a-z0-9-]*$/) || prompt.length === 0)
        return ctx.fail("usage: /agents add <name> <what it does>");
      if (found?.path) return ctx.fail(`${found.path} exists already`);
      const text = prompt.join(" ").replace(/\s+/g, " ");
      const { path } = await tools.fileWrite({
        path: `${AGENTS_FOLDER}/${name}.md`,
        content: `---\ndescription: ${text.slice(0, 150)}\n---\n\n${text}\n`,
      });
      return ctx.continue(`Wrote ${path}`);
    }
    if (!name) return ctx.fail(`usage: /agents ${action} <name>`);
    if (action === "show" && found)
      return ctx.continue(`Tools: ${found.tools.join(", ")}\n\n${found.prompt}`);
    if (!found?.path) return ctx.fail(`no saved agent is named ${name}; /agents lists them`);
    return ctx.continue(`Deleted ${(await tools.deleteFile({ path: found.path })).path}`);
  },
});

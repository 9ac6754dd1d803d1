import { findSkills } from "../lib/skills.ts";

defineCommand({
  name: "skills",
  description: "List the skills, or attach a file to every turn",
  args: {
    action: { type: "string", choices: ["list", "suggest", "attach", "detach"], default: "list" },
    target: { type: "string", description: "A path, or a number" },
  },
  async handler({ action, target }, ctx) {
    const session = services.get("session");
    const attached: string[] = JSON.parse(session.state("skills") ?? "[]");
    if (action === "attach" && target)
      attached.push((await tools.fileRead({ path: target, limit: 1 })).file_info.full_path);
    else if (action === "detach" && attached[Number(target) - 1]) attached.splice(Number(target) - 1, 1);
    else if (action === "attach" || action === "detach")
      return ctx.fail("usage: /skills attach <path>, or /skills detach <number>");
    session.setState("skills", JSON.stringify([...new Set(attached)]));
    ctx.table(
      (await findSkills()).map(({ name, description, path }) => ({
        skill: name,
        from: path ?? "built-in",
        description,
      })),
    );
    return ctx.continue(
      [...new Set(attached)].map((path, place) => `Attached ${place + 1}: ${path}`).join("\n"),
    );
  },
});

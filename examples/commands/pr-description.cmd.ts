// An answer that is checked against a schema.

import { git } from "ork:lib";

const SCHEMA = {
  type: "object",
  properties: { title: { type: "string" }, points: { type: "array", items: { type: "string" } } },
  required: ["title", "points"],
};

defineCommand({
  name: "pr-description",
  description: "Describe this branch's changes for a pull request",
  args: { base: { type: "string", default: "main" } },
  async handler({ base }, ctx) {
    const diff = await git("diff", "--end-of-options", `${base}...HEAD`);
    if (!diff) return ctx.fail(`nothing differs from ${base}`);
    const { title, points } = await ctx.llm.extract<{ title: string; points: string[] }>(
      `Describe this change:\n${diff}`,
      SCHEMA,
    );
    return ctx.continue([`# ${title}`, ...points.map((point) => `- ${point}`)].join("\n"));
  },
});

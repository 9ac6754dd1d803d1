// Groups Conventional Commits by their kind.

import { git } from "ork:lib";

const HEADINGS = { feat: "Added", fix: "Fixed", perf: "Faster" };

defineCommand({
  name: "changelog",
  description: "Draft a changelog from the commits since a tag",
  args: { since: { type: "string", required: true } },
  async handler({ since }, ctx) {
    const subjects = await git("log", "--format=%s", "--end-of-options", `${since}..HEAD`);
    for (const [kind, heading] of Object.entries(HEADINGS)) {
      const lines = [...subjects.matchAll(new RegExp(`^${kind}(?:\\(.*?\\))?!?: (.+)`, "gm"))].map(
        ([, text]) => `- ${text}`,
      );
      if (lines.length > 0) ctx.writeLine([`### ${heading}`, ...lines].join("\n"));
    }
  },
});

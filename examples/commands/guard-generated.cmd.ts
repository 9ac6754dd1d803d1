// A guard hook.

import { readIfThere } from "ork:lib";

defineHook({
  name: "guard-generated",
  on: "beforeTool",
  tools: ["file_write", "edit_file"],
  async handler({ input, by }) {
    const head = by === "model" && typeof input.path === "string" && (await readIfThere(input.path, 300));
    if (head && /DO NOT EDIT|@generated/.test(head))
      return { block: "this file is generated; change its source" };
  },
});

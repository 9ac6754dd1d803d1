// A tool for the assistant.

import { git } from "ork:lib";

defineTool({
  name: "file_history",
  description: "Lists the last commits that changed a file",
  args: { path: { type: "string", required: true }, count: { type: "number", default: 5 } },
  access: "read",
  execute: ({ path, count }) =>
    git("log", `-${Math.max(Math.round(count), 1)}`, "--format=%as %s", "--", path),
});

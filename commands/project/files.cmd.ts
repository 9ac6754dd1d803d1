import { showRows } from "../lib/tables.ts";

defineCommand({
  name: "files",
  description: "List a folder",
  args: { path: { type: "string", default: "." } },
  async handler({ path }, ctx) {
    const { directories, files, warning } = await tools.directoryRead({ path });
    showRows(
      ctx,
      [
        ...directories.map(({ name }) => ({ name: `${name}/`, bytes: "" })),
        ...files.map(({ name, size }) => ({ name, bytes: size })),
      ],
      "The folder is empty.",
    );
    return ctx.continue(warning);
  },
});

defineCommand({
  name: "files",
  description: "List a folder",
  args: { path: { type: "string", default: "." } },
  async handler({ path }, ctx) {
    const { directories, files, warning } = await tools.directoryRead({ path });
    ctx.table([
      ...directories.map(({ name }) => ({ name: `${name}/`, bytes: "" })),
      ...files.map(({ name, size }) => ({ name, bytes: size })),
    ]);
    return ctx.continue(warning);
  },
});

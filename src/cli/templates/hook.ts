defineHook({
  name: "NAME",
  on: "beforeTool",
  tools: ["file_write", "edit_file"],
  handler({ input }) {
    if (String(input.path).endsWith(".lock"))
      return { block: "lock files are the package manager's to write" };
  },
});

// A hook that tells the model at once what it has broken.

defineHook({
  name: "check-json",
  on: "afterTool",
  tools: ["file_write", "edit_file"],
  async handler({ input, error }) {
    const path = String(input.path);
    if (error || !path.endsWith(".json")) return;
    try {
      JSON.parse((await tools.fileRead({ path })).content);
    } catch (fault) {
      return { context: `${path} is no longer valid JSON: ${fault}` };
    }
  },
});

defineTool({
  name: "NAME",
  description: "Counts the words in a file",
  args: { path: { type: "string", required: true } },
  access: "read",
  async execute({ path }) {
    const { content } = await tools.fileRead({ path });
    return { words: content.split(/\s+/).filter(Boolean).length };
  },
});

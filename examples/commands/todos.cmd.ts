// No model: a search, and a table.

defineCommand({
  name: "todos",
  description: "List the TODO and FIXME comments",
  args: { path: { type: "string", default: "." } },
  permissions: ["grep"],
  async handler({ path }, ctx) {
    const { hits, truncated } = await tools.grep({ path, pattern: "\\b(TODO|FIXME)\\b" });
    ctx.table(
      hits.map((hit) => ({
        where: `${hit.path.replace("/workspace/", "")}:${hit.line}`,
        note: hit.text.trim(),
      })),
    );
    return ctx.continue(truncated ? "There are more; name a folder." : "");
  },
});

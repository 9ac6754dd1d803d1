// Storage that outlasts the process.

defineCommand({
  name: "later",
  description: "Jot something down for later, or list what is jotted",
  args: { text: { type: "string[]" }, clear: { type: "boolean" } },
  async handler({ text, clear }, ctx) {
    const notes = clear ? [] : ((await ctx.storage.get<string[]>("notes")) ?? []);
    if (text.length > 0) notes.push(text.join(" "));
    await ctx.storage.set("notes", notes);
    return ctx.continue(notes.map((note) => `- ${note}`).join("\n") || "Nothing.");
  },
});

const { question = "What is this project for?" } = (inputs ?? {}) as { question?: string };

const reader = agentBuilder()
  .name("reader")
  .role("Project guide")
  .goal("Answer questions from the project's files")
  .tools(["file_read", "glob", "grep"])
  .body(async (_input, ctx) => (await ctx.llm.act(question)).output)
  .build();

globalThis.result = (await crewBuilder().name("NAME").withAgent(reader).build().run()).output;

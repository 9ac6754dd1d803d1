// One agent, whose model may read files and do nothing else.

const { notes = "NOTES.md" } = (inputs ?? {}) as { notes?: string };

const writer = agentBuilder()
  .name("writer")
  .role("Team member")
  .goal("Report progress briefly")
  .tools("file_read")
  .body(
    async (_input, ctx) =>
      (await ctx.llm.act(`Read the file ${notes}, then say what is done and what is next.`)).output,
  )
  .build();

export const crew = crewBuilder().name("standup").withAgent(writer).permissions(["file_read"]).build();

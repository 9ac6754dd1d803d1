// A review crew: three reviewers read one file at once, under one budget.

const { path } = inputs as { path: string };
const CONCERNS = ["bugs", "security", "readability"];

const reviewers = CONCERNS.map((concern) =>
  agentBuilder<string>()
    .name(concern)
    .role("Reviewer")
    .goal(`Find faults of ${concern}`)
    .body((code, ctx) =>
      ctx.llm.complete(code, { system: `Review this for ${concern}. Three points at most.` }),
    )
    .build(),
);

const chair = agentBuilder()
  .name("chair")
  .role("Chair")
  .goal("Gather the reviews")
  .body(async (_input, ctx) => {
    const { content } = await tools.fileRead({ path });
    for (const reviewer of reviewers) panel.add(reviewer);
    const sections = CONCERNS.map(
      async (concern) => `## ${concern}\n${await ctx.delegate(concern, content)}`,
    );
    return (await Promise.all(sections)).join("\n\n");
  })
  .build();

const panel = crewBuilder().name("panel").withAgent(chair).budget({ tokens: 100_000 }).build();

export const crew = panel;

test("facts that differ in a sign, a negation or a direction are not merged", async () => {
  const pairs = [
    ["We can deploy the service on Fridays", "We can't deploy the service on Fridays"],
    ["The offset is -5", "The offset is 5"],
    ["Alert when load > 5", "Alert when load < 5"],
    ["The engine is written in C++", "The engine is written in C#"],
    ["Copy data from staging to prod", "Copy data to staging from prod"],
  ];
  const merged = [];
  const agent = agentBuilder()
    .name("a")
    .role("r")
    .goal("g")
    .body(async (_, { memory }) => {
      for (const text of [...pairs.flat(), pairs[0][0]])
        merged.push((await memory.crew.remember(text)).merged);
    });
  await crewBuilder().name("facts").withAgent(agent.build()).build().run();
  expect(merged).toEqual([...Array(10).fill(false), true]);
});

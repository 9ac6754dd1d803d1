test("mcp says when there is no server, and what it does not take", async () => {
  const failure = async (line) => (await test.command(line, { mayFail: true })).log;
  expect((await test.command("/mcp")).output).toContain("MCP:Servers");
  expect(await failure("/mcp reconnect absent")).toContain("no server named absent");
  expect(await failure("/mcp resources absent")).toContain("has resources");
  expect(await failure("/mcp start absent")).toContain("/help mcp");
});

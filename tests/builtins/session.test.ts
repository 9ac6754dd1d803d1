const run = async (line, ...answers) => (await test.command(line, { answers })).output;
const prompt = () => JSON.stringify(test.llmCalls.at(-1));
const write = (path, content) => ({ toolCalls: [{ name: "file_write", input: { path, content } }] });

test("the assistant answers, with notes and files", async () => {
  test.mockLlm.respond("Yes.");
  await tools.fileWrite({ path: "a.txt", content: "from a file" });
  expect([await run("/btw be kind"), await run("/add *.txt"), await run("/assistant well?")]).toEqual([
    "Noted.",
    "Added /workspace/a.txt",
    "Yes.",
  ]);
  expect(prompt()).toMatch(/be kind.*from a file.*well\?/);
  expect(await run("/copy")).toBe("Yes.");
  expect(await run("/context")).toContain("in 4 messages");
  await run("/export out.md");
  expect((await tools.fileRead({ path: "out.md" })).content).toContain("user: well?\n\nassistant: Yes.");
});

test("ask offers no tools", async () => {
  test.mockLlm.respond("No.");
  await run("/ask why?");
  await run("/ask");
  await run("and now?");
  expect(test.llmCalls.map((call) => call.tools)).toEqual([[], []]);
});

test("compact, summary and advisor", async () => {
  test.mockLlm.when("user: one").respond("In short.");
  test.mockLlm.respond("word ".repeat(300));
  for (const line of ["one", "two", "three"]) await run(line);
  expect([await run("/summary"), await run("/advisor other"), await run("/advisor")]).toEqual([
    "In short.",
    "The advisor is other.",
    "In short.",
  ]);
  expect(await run("/compact --snip 2")).toBe("Dropped 1 messages.");
  expect(await run("/compact the numbers")).toMatch(/^Compacted/);
  expect([prompt().includes("the numbers"), services.get("session").messages().length]).toEqual([true, 1]);
});

test("sessions are named, forked, cleared and resumed", async () => {
  await run("/btw first");
  await run("/rename Mine");
  await run("/session save s.json");
  const [id] = (await run("/fork")).match(/(?<=resume )\w+/);
  await run("/clear");
  expect(await run("/resume")).toContain(`Mine (from ${id})`);
  expect(await run(`/resume ${id}`)).toContain("with 1 messages");
  expect(await run("/session load s.json")).toContain("Loaded 1");
  expect((await test.command("/exit")).exited).toBe(true);
});

test("files are put back", async () => {
  test.mockLlm.when("one").respond(write("a", "1"));
  test.mockLlm.when("two").respond(write("a", "2"));
  test.mockLlm.when("three").respond(write("b", "3"));
  test.mockLlm.respond("Written.");
  for (const line of ["one", "two", "three"]) await run(`acceptEdits: ${line}`);
  expect((await run("/checkpoint")).split("\n")).toHaveLength(5);
  expect(await run("/checkpoint diff a")).toContain("+2");
  expect(await run("/undo", "y")).toContain("Restored /workspace/b");
  await run("/rewind 2");
  expect([(await tools.fileRead({ path: "a" })).content, services.get("session").messages().length]).toEqual([
    "1",
    4,
  ]);
  await run("/checkpoint restore a");
  expect(await run("/files")).toBe("The folder is empty.");
});

test("the model and the user share the to-do list", async () => {
  test.mockLlm.respond(
    { toolCalls: [{ name: "todo_write", input: { todos: [{ text: "theirs", status: "in_progress" }] } }] },
    "ok",
  );
  await run("plan it");
  await run("/tasks add my own");
  expect(await run("/tasks done 2")).toBe("1. [>] theirs\n2. [x] my own");
});

test("tickets", async () => {
  test.mockLlm.respond("Done.");
  await run("go");
  expect(await run("/ps")).toMatch(/t1 +assistant +main-loop +done/);
  expect([
    await run("/result t1"),
    await run("/cancel 1"),
    JSON.parse(await run("/inspect t1")).state,
  ]).toEqual(["Done.", "t1 is done already.", "done"]);
});

test("init asks for AGENTS.md, and the assistant can learn ork's API", async () => {
  test.mockLlm
    .when("Write AGENTS.md")
    .respond({ toolCalls: [{ name: "skill", input: { name: "write-ork-command" } }] });
  test.mockLlm.when("defineCommand").respond("Learned.");
  expect(await run("/init")).toBe("Learned.");
});

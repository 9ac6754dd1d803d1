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

test("forks form a tree, and a session that is not open can be deleted", async () => {
  await run("/btw first");
  const { id } = services.get("session").info();
  await run("/fork second");
  expect(await run("/session tree")).toMatch(new RegExp(`${id} .*\\n.*└ \\w+ .*second`));
  const open = services.get("session").info().id;
  expect((await test.command(`/session delete ${open}`, { mayFail: true })).log).toContain("is open");
  await run(`/session delete ${id}`);
  expect((await services.get("session").list()).map((each) => each.id)).toEqual([open]);
});

test("a request attaches any name but a secret's, and outlives damaged instructions", async () => {
  test.mockLlm.respond("ok");
  const files = { "résumé.md": "attached", ".env": "hidden", "AGENTS.md": "a\0b", ".orca/memory/a.md": "\0" };
  for (const [path, content] of Object.entries(files)) await tools.fileWrite({ path, content });
  expect((await test.command("see @résumé.md and @.env")).log).toContain("AGENTS.md is not used");
  expect([prompt().includes("attached"), prompt().includes("hidden")]).toEqual([true, false]);
});

test("compaction follows a share of the window, or is off", async () => {
  test.mockLlm.respond("word ".repeat(600));
  const compacts = async (trigger) => {
    await run(`/config set compaction.trigger ${trigger}`);
    let log = "";
    for (const line of ["one", "two", "three"]) log += (await test.command(line)).log;
    return log.includes("Compacted");
  };
  expect([await compacts("off"), await compacts("1%")]).toEqual([false, true]);
});

test("denying spawn_agent takes every sub-agent away", async () => {
  test.mockLlm.respond("ok");
  await run("before");
  await run("/permissions add deny spawn_agent");
  await run("after");
  expect(test.llmCalls.map((call) => JSON.stringify(call.tools).includes('"explore"'))).toEqual([
    true,
    false,
  ]);
});

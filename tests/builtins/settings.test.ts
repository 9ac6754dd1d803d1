const run = async (line, ...answers) => (await test.command(line, { answers })).output;
const failure = async (line) => (await test.command(line, { mayFail: true })).log;

test("modes and rules", async () => {
  expect([await run("/mode acceptEdits"), await run("/plan"), await run("/plan")]).toEqual([
    "Mode: acceptEdits",
    "Mode: plan",
    "Mode: default",
  ]);
  await run("/permissions add allow Bash(npm test *)");
  expect(await run("/permissions deny file_read path=.env --save")).toBe(
    "Mode: default\nallow Bash(npm test *)\ndeny file_read path=.env",
  );
  expect(await run("/permissions clear")).toBe("Mode: default\ndeny file_read path=.env");
  expect(await run("/permissions remove file_read path=.env")).toBe("Mode: default");
  expect(await run("/hooks add stop echo 'a  b'")).toContain("echo 'a  b'");
});

test("keys and tunings reach the prompt", async () => {
  test.mockLlm.respond("ok");
  await tools.fileWrite({ path: "skill.md", content: "Juggle." });
  for (const line of [
    "/config set answer.language Old French",
    "/output-style concise",
    "/proactive",
    "/skills attach skill.md",
    "hello",
  ])
    await run(line);
  for (const part of ["Old French", "few words", "next steps", "Juggle."])
    test.assertLlmCalled({ with: part });
  expect((await tools.fileRead({ path: ".orkeon/config.json" })).content).toContain("Old French");
  await run("/fast");
  await run("again");
  test.assertLlmCalled({ with: "Juggle.", times: 1 });
  expect(await failure("/config set efort high")).toContain("did you mean effort?");
  expect([
    await run("/model big"),
    await run("/effort max"),
    await run("/route on"),
    await run("/theme none"),
  ]).toEqual(["Model: big", "Effort: max", "Route: on", "Theme: none"]);
});

test("agents are saved only with consent", async () => {
  expect(await failure("/agents add scout Find things")).toContain("protected");
  await run("/agents add scout Find things", "y");
  expect(await run("/agents show scout")).toContain("Find things");
  await run("/agents remove scout", "y");
  expect(await run("/agents")).not.toContain("scout");
});

test("the status commands", async () => {
  test.mockLlm.respond("OK");
  expect(await run("/help")).toMatch(/^session\n {2}\/add/m);
  expect(await run("/help /q")).toContain("Leave ork");
  expect(await run("/status")).toContain("main-loop");
  expect(await run("/release-notes")).toContain(services.get("runtime").version);
  expect(await run("/doctor")).toContain("ok    model");
  expect(await run("/benchmark 2 a b")).toMatch(/a +2 .*\nb +2/);
  expect(await run("/usage")).toMatch(/mock +5/);
  expect(await run("/debug-tool-call list")).toContain("Reads a text file");
});

test("memory is kept, and the model's is reviewed", async () => {
  await run("/memory add user likes tea");
  await run("/feedback be brief");
  expect(await run("/memory list feedback")).toMatch(/2 +feedback +be brief$/);
  const learnings = ["Use make", "Skip tests", `Key sk-${"a".repeat(20)}`].map((title) => ({
    type: "method",
    title,
    content: title,
  }));
  test.mockLlm.when("hello").respond({
    toolCalls: [
      { name: "memory_recall", input: { query: "make" } },
      { name: "file_write", input: { path: ".orkeon/memory/entries/x.md", content: "" } },
    ],
  });
  test.mockLlm.respond(JSON.stringify({ learnings }));
  expect(await run("/memory learn")).toMatch(/^2 learnings/);
  await run(`/memory admit --refuse ${(await run("/memory-admit --list")).match(/\S*skip-tests/)} no`);
  expect(await run("/memory admit", "y")).toContain("Admitted");
  await run("acceptEdits: hello");
  expect(
    test.llmCalls
      .at(-1)
      .messages.slice(-2)
      .map(({ content }) => content.slice(0, 19)),
  ).toEqual(['[{"title":"Use make', "DENIED: the shared "]);
  expect(await run("/memory learn")).toMatch(/^1 learnings/);
});

test("an action that lacks its subject gives its usage", async () => {
  for (const line of [
    "/agents show",
    "/hooks remove",
    "/permissions remove",
    "/memory add",
    "/memory delete",
    "/feedback",
  ])
    expect((await test.command(line, { mayFail: true })).log).toContain(`usage: ${line}`);
});

test("memory has a switch, a list of its files and a way to clear the candidates", async () => {
  await run("/memory auto on");
  expect(await run("/config get memory.learn")).toBe("memory.learn = true");
  await tools.fileWrite({ path: ".orkeon/memory/candidates/a.md", content: "---\ntitle: A\n---\nText" });
  expect(await run("/memory list")).toContain("candidates/a.md");
  await run("/memory clear-auto", "y");
  expect(await run("/memory list")).toContain("No notes");
  expect(await failure("/config set memory.dir .git/notes")).toContain("outside .git");
});

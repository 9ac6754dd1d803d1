const run = async (line) => (await test.command(line)).output;
const shellGives = (...outputs) =>
  test
    .mockTool("shell_command")
    .respond(...outputs.map((stdout) => ({ exit_code: stdout === "boom" ? 1 : 0, stdout, stderr: "" })));
const modelWrites = (path, content) =>
  test.mockLlm.respond({ toolCalls: [{ name: "file_write", input: { path, content } }] }, "done");
const lastResult = () => test.llmCalls.at(-1).messages.at(-1).content;

test("standup", async () => {
  await tools.fileWrite({ path: "NOTES.md", content: "parser: done" });
  test.mockLlm.when("NOTES.md").respond({ toolCalls: [{ name: "file_read", input: { path: "NOTES.md" } }] });
  test.mockLlm.when("parser: done").respond("The parser is done.");
  expect(await run("/standup")).toBe("The parser is done.");
});

test("todos", async () => {
  await tools.fileWrite({ path: "a.ts", content: "\n// TODO: tests" });
  expect(await run("/todos")).toContain("a.ts:2  // TODO: tests");
});

test("changelog", async () => {
  shellGives("fix(cli): exit codes\nchore: tidy\nfeat!: reload\n");
  expect(await run("/changelog v1")).toBe("### Added\n- reload\n### Fixed\n- exit codes");
});

test("pr-description", async () => {
  shellGives("+reload");
  test.mockLlm.when("+reload").respond('{"title": "Reload", "points": ["On save"]}');
  expect(await run("/pr-description")).toBe("# Reload\n- On save");
});

test("flaky", async () => {
  shellGives("", "boom", "");
  expect(await run('/flaky "npm test" 3')).toBe("1 of 3 failed\nboom");
});

test("jira", async () => {
  test.mockTool("http_api").respond({ body: '{"fields": {"summary": "Slow", "status": {"name": "Open"}}}' });
  expect(await run("/jira A-1")).toBe("A-1 (Open): Slow");
});

test("later", async () => {
  await run("/later buy milk");
  expect([await run("/later call Bo"), await run("/later --clear")]).toEqual([
    "- buy milk\n- call Bo",
    "Nothing.",
  ]);
});

test("guard-generated", async () => {
  await tools.fileWrite({ path: "api.ts", content: "// @generated" });
  modelWrites("api.ts", "");
  await run("acceptEdits: change it");
  expect(lastResult()).toContain("change its source");
});

test("check-json", async () => {
  modelWrites("a.json", "{");
  await run("acceptEdits: change it");
  expect(lastResult()).toContain("no longer valid JSON");
});

test("file_history", async () => {
  shellGives("2026-01-02 start");
  expect(await tools.fileHistory({ path: "a b" })).toBe("2026-01-02 start");
  test.assertToolCalled("shell_command", { with: { command: "git log -5 '--format=%as %s' -- 'a b'" } });
});

test("explain", async () => {
  await tools.fileWrite({ path: "a.ts", content: "the code" });
  test.mockLlm.when("the code").respond("It is code.");
  expect(await run("/explain a.ts")).toBe("It is code.");
});

test("panel", async () => {
  await tools.fileWrite({ path: "a.ts", content: "the code" });
  test.mockLlm.when("the code").respond("Fine.");
  expect(await test.crew("panel", { path: "a.ts" })).toBe(
    "## bugs\nFine.\n\n## security\nFine.\n\n## readability\nFine.",
  );
});

test("release-notes", async () => {
  test.mockLlm.when("Shorten").respond("Faster now");
  test.mockLlm.respond("It is much faster now");
  expect(await test.crew("release-notes", { changes: "perf", maxWords: 2 })).toBe("Faster now");
});

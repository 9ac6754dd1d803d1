// Whole runs of /dev-plan and /dev-batches are in tests/it/dev.rs.

const run = async (line, ...answers) => (await test.command(line, { answers })).output;
const refusal = async (line, ...answers) => (await test.command(line, { answers, mayFail: true })).log;
const write = (path, content) => tools.fileWrite({ path, content });
const read = async (path) => (await tools.fileRead({ path })).content;

const question = (severity, text) => ({ severity, question: text, evidence: "Context" });
const change = (...questions) =>
  JSON.stringify({
    title: "Rounding",
    context: "It rounds down.",
    criteria: [{ name: "Half", statement: "Half rounds up.", proof: "rounds half up" }],
    preserve: [],
    questions,
  });

function reviewerAsks(...questions) {
  test.mockLlm.when("The document:").respond(JSON.stringify({ questions }));
}

test("yaml_tool reads files as people save them, and names a fault's line", async () => {
  const { parsed } = await tools.yamlTool({
    input: "\ufeff# c\r\na: &x [1, no] # d\r\nb: *x\r\nc: true\r\nd:\r\n",
  });
  expect(parsed).toEqual({ a: [1, "no"], b: [1, "no"], c: true, d: null });
  expect((await tools.yamlTool({ input: "# nothing\n" })).parsed).toBe(undefined);
  await expect(tools.yamlTool({ input: "a: 1\nb: 2\na: 3\n" })).rejects.toThrow("line 3");
  const level = (at) => `k${at + 1}: &k${at + 1} [${`*k${at}, `.repeat(10)}]`;
  const bomb = ["k0: &k0 [x]", ...Array.from({ length: 12 }, (_, at) => level(at))].join("\n");
  await expect(tools.yamlTool({ input: bomb })).rejects.toThrow("not valid YAML");
});

test("with nothing there, each command says what comes first", async () => {
  expect(await refusal("/dev-spec")).toContain("usage");
  expect(await refusal("/dev-spec ../up text")).toContain("code is letters");
  expect(await refusal("/dev-spec a missing.md")).toContain("no file missing.md");
  expect(await refusal("/dev-plan")).toContain("there is no spec");
  expect(await run("/dev-status")).toContain("There is no plan");
  expect(await run("/dev-learn")).toContain("nothing to propose");
  expect(await refusal("/verify")).toContain("/init-verifiers");
  await write(".orkeon/repo.yaml", "layout: [");
  expect(await refusal("/dev-batches")).toContain("there is no plan");
  test.assertLlmCalled({ times: 0 });
});

test("questions come one by one, Blocking first, and answers become decisions", async () => {
  reviewerAsks(question("Major", "And negatives?"));
  test.mockLlm.respond(change(question("Minor", "Which name?"), question("Blocking", "Up or even?")));
  await run("/dev-spec round refactor Tidy it", "Up", "", "Away from zero");
  const [open, decided] = (await read("workbench/round/CHANGE-round.md")).split("## Decisions");
  expect(open).toMatch(/^# CHANGE-round \(refactor\)[\s\S]*### CH-01[\s\S]*\| Minor \| Which name\?/);
  expect(decided).toContain("| Up or even? | Up |\n| And negatives? | Away from zero |");
  test.assertLlmCalled({ with: /The user has decided:[\s\S]*Away from zero/ });
});

test("unattended, a Blocking question stops the plan until it is answered in the file", async () => {
  await run("/config set --session dev.workDir backstage/tasks");
  reviewerAsks();
  test.mockLlm.respond(change(question("Blocking", "Up or even?")));
  expect(await refusal('/dev-spec round bug --run "ls nothing" It is off')).toContain("BLOCKED");
  expect(await read("backstage/tasks/round/repro-round.txt")).toContain("No such file");
  expect(await refusal("/dev-plan")).toContain("Up or even?");
  const path = "backstage/tasks/round/CHANGE-round.md";
  await write(path, (await read(path)).replace("| Context |  |", "| Context | Up |"));
  expect(await refusal(`/dev-plan ${path}`)).toContain("no Cargo, npm, Python, Go or .NET manifest");
  expect(services.get("permissions").list()).toEqual([]);
});

test("a gap that three batches had becomes a proposal, and accepting it prints a patch", async () => {
  const row =
    "| Severity | Axis | Gap | Evidence | Fix |\n|-|-|-|-|-|\n| Major | Test | No edge case | a:1 | Add it |";
  for (const batch of ["F1", "F2", "F3"])
    await write(`workbench/a/A-VERIFY-${batch}.md`, `## Verdict — GAPS\n\n${row}\n`);
  expect(await run("/dev-learn test --list")).toContain("a/F3#1");
  const motif = {
    title: "Edges",
    gaps: ["a/F1#1", "a/F2#1", "a/F3#1"],
    owner: "AGENTS.md",
    lines: ["Test zero."],
  };
  test.mockLlm.respond(JSON.stringify({ motifs: [motif] }));
  expect(await run("/dev-learn")).toContain("--accept P1");
  expect(await refusal("/dev-learn --refuse P2")).toContain("there are: P1");
  expect(await run("/dev-learn --accept P1")).toContain("+- Test zero.");
  await expect(read("AGENTS.md")).rejects.toThrow("not found");
  expect(await run("/dev-learn --list")).toContain("No gap");
});

test("each zone gets one verifier, and a failed command is a FAIL whatever the model says", async () => {
  await write("package.json", "{}");
  await write("api/go.mod", "");
  test.mockLlm
    .when("The zone is the folder")
    .respond(JSON.stringify({ summary: "s", checks: [{ command: "cat out", expect: "ok" }], notes: [] }));
  test.mockLlm.respond(JSON.stringify({ checks: [{ check: "It says ok", result: "PASS", evidence: "ok" }] }));
  expect(await run("/init-verifiers")).toMatch(/verifier-root\/SKILL.md[\s\S]*verifier-api\/SKILL.md/);
  expect(await run("/init-verifiers")).toContain("Every zone");
  expect(await refusal("/verify api")).toContain("| api | cat out | FAIL |");
  await write("out", "ok");
  expect(await run("/verify")).toMatch(/^PASS/);
});

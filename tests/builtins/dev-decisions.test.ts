import {
  gate,
  gateGaps,
  greenFaults,
  ioInLoops,
  missingTests,
  redFaults,
} from "../../commands/dev/lib/checks.ts";
import { draftFaults } from "../../commands/dev/lib/draft.ts";
import { borneOut, patchFor } from "../../commands/dev/lib/lessons.ts";
import { parseBatchesLine, parseSpecLine } from "../../commands/dev/lib/lines.ts";
import { nextWave, orderFaults } from "../../commands/dev/lib/order.ts";
import { hasTag, isTestFile, narrowCommand, readPack, requireRunnable } from "../../commands/dev/lib/pack.ts";
import { batchesOf, markDone, renderPlan } from "../../commands/dev/lib/plan.ts";
import { mismatches } from "../../commands/dev/lib/progress.ts";
import { proposePack } from "../../commands/dev/lib/propose.ts";
import { questionsOf } from "../../commands/dev/lib/questions.ts";
import { leftOpen } from "../../commands/dev/lib/run-state.ts";
import {
  nextSteps,
  readSheet,
  renderSheet,
  withCorrection,
  withOpenBoxes,
} from "../../commands/dev/lib/sheet.ts";
import { renderVerdict, verdictOf, verdictsOf } from "../../commands/dev/lib/verdict.ts";
import { branchName, commitMessage } from "../../crews/dev-batches/contrib.ts";
import { changesIn } from "../../crews/dev-batches/ledger.ts";

const pack = readPack({
  layout: { domain: "./src/", tests: "test", test_files: ["src/*.test.ts"], build_outputs: ["dist"] },
  commands: { test: "npm test", test_class: "node --test <file>" },
  tests: { rule_trait: "rule", trait_pattern: "// <name>: <id>" },
  design: { rules: { "OWN-1": "Keep it small." } },
});

const step = (test_file, name = "adds | up") => ({
  title: "Adds\n### Step 9",
  test_file,
  tests: [{ name, ids: ["BR-01"], asserts: "$& 2" }],
  doubles: [],
  stubs: [],
  production: ["src/a.js"],
});
const batch = {
  name: "sum — done",
  intent: "## Anchors",
  depends_on: [],
  reason: "r",
  design: [{ rule: "OWN-1", applied: false, reason: "tiny" }],
  decisions: [],
  elements: [{ name: "sum", path: "src/a.js", owns: ["BR-01"] }],
  steps: [step("test/a.js"), step("test/a.js", "more"), step("test/b.js", "other")],
  assumptions: [],
};
const draft = { scope: "s", design: "d", batches: [batch, { ...batch, depends_on: ["F1"] }], questions: [] };
const sheet = renderSheet("cart", "F1", batch, pack);
const gap = (severity) => ({ severity, axis: "Test", gap: "a | b", evidence: "e", fix: "f" });

test("a broken pack names its key", () => {
  for (const [yaml, key] of [
    ["text", "the file"],
    [{ layout: [] }, "layout must"],
    [{ layout: { domain: "../x" } }, "layout.domain"],
    [{ layout: { work: "/" } }, "layout.work"],
    [{ layout: { domain: "src/core", tests: "src" } }, "source root"],
    [{ commands: { test: true } }, "commands.test"],
    [{ tests: { trait_pattern: "<id> <id>" } }, "<id> once"],
    [{ tests: { trait_pattern: "'<id>'" } }, "single quote"],
    [{ tests: { trait_pattern: "<name> <id>" } }, "needs tests.rule_trait"],
    [{ design: { rules: ["a"] } }, "design.rules"],
  ])
    expect(() => readPack(yaml)).toThrow(key);
  expect(() => requireRunnable({ ...pack, tests: [], testFiles: [] })).toThrow("layout.test_files");
  expect(Object.keys(readPack(null).designRules)).toHaveLength(17);
});

test("the pack says what a test is, and how it names an id", () => {
  const paths = ["test/a.js", "src/x/y.test.ts", "tests/a.js", "src/a.ts"];
  expect(paths.map((path) => isTestFile(pack, path))).toEqual([true, true, false, false]);
  const sources = ["//   rule: BR-1", "// rule: BR-10", "BR-1"];
  expect(sources.map((source) => hasTag(pack, source, "BR-1"))).toEqual([true, false, false]);
  expect(hasTag(readPack({ tests: { rule_trait: "R" } }), '[Trait("R","BR-1")]', "BR-1")).toBe(true);
});

test("a narrow command's slots are filled from the test's path", () => {
  for (const [commands, file, line] of [
    [{ test_class: "node --test <file>" }, "tests/a b.js", "node --test 'tests/a b.js'"],
    [{ test_class: "cargo test --test <name>" }, "tests/sum.rs", "cargo test --test sum"],
    [{ test_project: "go test ./<package>" }, "x/y/a_test.go", "go test ./x/y"],
    [{ test_class: "t tests/<Project> -f <Class>" }, "tests/Unit/x/ATests.cs", "t tests/Unit -f ATests"],
    [{ test_class: "a", test_integration: "b <path>" }, "tests/integration/c", "b tests/integration/c"],
    [{ test: "make check" }, "tests/a.c", "make check"],
  ])
    expect(narrowCommand({ commands, tests: ["tests"] }, file)).toBe(line);
});

test("each known manifest gives a pack that can run", async () => {
  const jest = '{"scripts":{"test":"jest"}}';
  for (const [names, file, line, packageJson] of [
    [["Cargo.toml", "src", "package.json"], "tests/a.rs", "cargo test --test a"],
    [["Cargo.toml", "crates"], "crates/x/tests/a.rs", "cargo test --test a"],
    [["package.json"], "test/a.js", "node --test test/a.js"],
    [["package.json", "src"], "src/a.test.ts", "npx jest src/a.test.ts", jest],
    [["pyproject.toml", ".venv"], "tests/test_a.py", ".venv/bin/python -m pytest tests/test_a.py"],
    [["go.mod"], "a_test.go", "go test ./."],
    [["App.sln", "src"], "tests/U/ATests.cs", "dotnet test --filter ATests"],
  ]) {
    const proposed = readPack((await tools.yamlTool({ input: proposePack({ names, packageJson }) })).parsed);
    requireRunnable(proposed);
    expect([isTestFile(proposed, file), narrowCommand(proposed, file)]).toEqual([true, line]);
  }
  expect(proposePack({ names: ["Makefile"] })).toBe(null);
});

test("a draft must cover every id and rule, with paths on their own side", () => {
  expect(draftFaults(draft, ["BR-01"], pack, "work")).toEqual([]);
  const steps = [{ ...step("src/a.js"), production: ["test/x.js", "work/p.md", "src/*"] }];
  expect(draftFaults({ batches: [{ ...batch, design: [], steps }] }, ["BR-02"], pack, "work")).toEqual([
    "BR-02 has no test",
    "no code element owns BR-02",
    "BR-01 is not one of BR-02",
    "F1: the design rule OWN-1 is neither applied nor waived",
    "F1: src/a.js is not a test file by the pack's layout",
    "F1: test/x.js is a test file by the pack's layout",
    "F1: work/p.md belongs to the workflow",
    "F1: src/* is not a plain relative path",
  ]);
});

test("order: cycles are named, and a wave shares no path", () => {
  const node = (id, dependsOn, ...paths) => ({ id, dependsOn, paths });
  expect(orderFaults([node("F1", ["F2"]), node("F2", ["F3"]), node("F3", ["F2", "F9"])])).toEqual([
    "F3 depends on F9, which is no batch",
    "the batches depend on each other in a cycle: F2 → F3 → F2",
  ]);
  const open = [
    node("A", [], "a"),
    node("B", [], "a/x"),
    node("C", ["A"], "c"),
    node("D", []),
    node("E", [], "e"),
  ];
  const wave = (some, done, size) =>
    nextWave(some, done, size)
      .map(({ id }) => id)
      .join("");
  expect([wave(open, [], 4), wave(open, [], 1), wave(open.slice(1), ["A"], 4)]).toEqual(["AE", "A", "BCE"]);
  expect(wave(open.slice(3), [], 4)).toBe("D");
});

test("a plan reads back, whatever the model's text holds", () => {
  const plan = markDone(renderPlan("cart", draft, ["BR-01"], []), "F1", "2030-01-02");
  expect(batchesOf(plan)).toEqual([
    { id: "F1", name: "sum — done", state: "done", dependsOn: [] },
    { id: "F2", name: "sum — done", state: "open", dependsOn: ["F1"] },
  ]);
  expect(plan.match(/- \[x\]/g)).toHaveLength(4);
  const blocking = { severity: "Blocking", question: "q", evidence: "e" };
  expect(batchesOf(renderPlan("cart", draft, [], [blocking]))[1].state).toBe("blocked");
});

test("a sheet reads back, and steps on one file share a GREEN", () => {
  const next = (text) => nextSteps(readSheet(text).steps).map(({ number }) => number);
  expect(readSheet(sheet)).toMatchObject({
    ids: ["BR-01"],
    tests: ["test/a.js", "test/b.js"],
    design: { "OWN-1": "waived" },
  });
  expect(readSheet(sheet).steps[0].cases[0].name).toBe("adds | up");
  expect([next(sheet), next(withOpenBoxes(sheet, [1, 2], []))]).toEqual([[1, 2], [3]]);
  const stuck = withOpenBoxes(sheet, [1, 2], ["GREEN", "COST"]);
  expect(next(withCorrection(stuck, [gap("Major")]))).toEqual([4, 1, 2]);
  const corrected = withCorrection(withOpenBoxes(sheet, [1, 2, 3], []), [gap("Major")]);
  expect(nextSteps(readSheet(corrected).steps)).toMatchObject([{ number: 4, gaps: [gap("Major")] }]);
});

test("RED and GREEN", () => {
  const outcome = (passed, ...changed) => ({ changed, ran: { passed, isBroken: false } });
  const red = (given, mustFail = true) => redFaults(pack, ["src/stub.js"], given, mustFail).join();
  const green = (given) => greenFaults(pack, given, true).join();
  expect([red(outcome(false, "test/a.js", "src/stub.js")), red(outcome(true, "test/a.js"), false)]).toEqual([
    "",
    "",
  ]);
  expect(red(outcome(false, "test/a.js", "src/a.js"))).toContain("changed src/a.js");
  expect(red(outcome(false, "src/stub.js"))).toContain("no test file");
  expect(red(outcome(true, "test/a.js"))).toContain("proves nothing");
  expect(red({ changed: ["test/a.js"], ran: { passed: false, isBroken: true } })).toContain("did not run");
  expect(green(outcome(true, "src/a.js"))).toBe("");
  expect(green(outcome(true))).toContain("flaky");
  expect(green(outcome(true, "src/a.test.ts"))).toContain("changed src/a.test.ts");
  expect(missingTests(pack, readSheet(sheet).steps.slice(0, 2), "// rule: BR-01\nfn adds_up()")).toEqual([
    "there is no test named more",
  ]);
});

test("COST finds new I/O inside loops", () => {
  const source = `for (const row of db.all()) {
  db.old(row);
  if (row)
    await this._db.save(row);
}
db.flush();
rows.map((row) => db.get(row));
db.all().map((row) => row.id);
foreach (var row in rows)
{
    userRepository.Add(row);
}`;
  expect(ioInLoops("  db.old(row);", source, ["db", "*Repository"])).toEqual([4, 7, 11]);
});

test("the gate's five checks", () => {
  const ticked = readSheet(withOpenBoxes(sheet, [1, 2, 3], []));
  const good = {
    changed: ["src/b.js", "test/a.js"],
    tests: "// rule: BR-01",
    whitespace: "a:1: trailing whitespace.\n+crlf\r\n",
  };
  expect(gateGaps(gate(pack, ticked, good))).toEqual([]);
  const bad = { changed: ["ci.yml"], tests: "", whitespace: "a:1: trailing whitespace.\n+b:2: x " };
  expect(
    gateGaps(gate(pack, { ...readSheet(sheet), design: {} }, bad)).map(({ evidence }) =>
      evidence.slice(0, 30),
    ),
  ).toEqual(["step 1: RED, GREEN, COST; step", "OWN-1", "ci.yml", "BR-01", "a:1: trailing whitespace."]);
});

test("code derives the verdict, and the status sees where files disagree", () => {
  expect([[], [gap("Minor")], [gap("Major")], [gap("Blocking")]].map(verdictOf)).toEqual([
    "VALID",
    "VALID",
    "GAPS",
    "GAPS",
  ]);
  expect(verdictsOf(renderVerdict([gap("Major")], "now", "x") + renderVerdict([], "now", "x"))).toEqual([
    { verdict: "GAPS", gaps: [gap("Major")] },
    { verdict: "VALID", gaps: [] },
  ]);
  const done = { id: "F1", state: "done", dependsOn: [], sheet: readSheet(sheet), verdict: "GAPS" };
  expect(mismatches(done, [done])).toEqual([
    "done, but step 1 RED is not ticked",
    "done, but its last verdict is GAPS",
  ]);
  expect([
    ...leftOpen("- d t F1 launched\n- d t F2 launched\n- d t F1 merged a\n- d t F2 stopped x\n"),
  ]).toEqual([["F2", "stopped x"]]);
});

test("what makes a tree dirty", () => {
  const status = [
    " M src/a.js",
    "?? work/x.md",
    "?? .orkeon/repo.yaml",
    "?? a/dist/x",
    " M dist/kept",
    "?? Cargo.lock",
    "?? new",
  ];
  expect(changesIn(status.join("\0"), { pack, work: "work" })).toEqual(["src/a.js", "dist/kept", "new"]);
});

test("branches and commits follow contrib", () => {
  const change = { code: "cart", kind: "bug" };
  const own = { contrib: { branch: "me/<slug>", commit: "[<batch>] <summary>" } };
  expect([branchName(pack, change), branchName(own, change)]).toEqual(["fix/cart", "me/cart"]);
  expect(commitMessage(own, change, { id: "F2", name: "round $&" })).toBe(
    "[F2] round $&\n\nDev-Batch: cart/F2",
  );
});

test("typed lines", () => {
  expect(parseSpecLine(`cart BUG --run "node -e \\"x\\"" It's  --broken`)).toEqual({
    code: "cart",
    kind: "bug",
    run: 'node -e "x"',
    request: "It's  --broken",
  });
  expect(() => parseSpecLine("cart bug --run")).toThrow("usage");
  expect(parseBatchesLine("cart f2 --close — correction: use --pr\ntoo")).toEqual({
    code: "cart",
    batch: "F2",
    close: true,
    correction: "use --pr\ntoo",
  });
  expect(parseBatchesLine("cart F1 --audit full --gate-only")).toMatchObject({
    audit: "full",
    gateOnly: true,
  });
  expect(parseBatchesLine("--concurrency=3")).toMatchObject({ concurrency: 3 });
  for (const line of [
    "--concurrency 5",
    "--concurrency",
    "a --audit",
    "a F1 --pr",
    "a b",
    "--x",
    "a F1 correction:",
  ])
    expect(() => parseBatchesLine(line)).toThrow("usage");
});

test("a motif needs three batches, and its patch applies", async () => {
  const gaps = ["a/F1#1", "a/F1#2", "a/F2#1", "b/F1#1"].map((id) => ({ id }));
  const motifs = [
    ["a/F1#1", "a/F1#2", "a/F2#1", "made/F1#1"],
    ["a/F1#1", "a/F2#1", "b/F1#1"],
  ].map((ids) => ({ owner: "A.md", gaps: ids }));
  expect(borneOut(motifs, gaps)).toEqual([motifs[1]]);
  services.get("permissions").allow("shell_command");
  for (const [at, old] of [null, "", "a\n", "a\nb"].entries()) {
    if (old !== null) await tools.fileWrite({ path: `${at}.md`, content: old });
    await tools.fileWrite({ path: "patch", content: patchFor(`${at}.md`, old, ["new"]) });
    expect((await tools.shellCommand({ command: "git apply patch" })).stderr).toBe("");
    expect((await tools.fileRead({ path: `${at}.md` })).content).toBe(
      `${old ? `${old.trim()}\n` : ""}- new\n`,
    );
  }
});

test("a plan reads the same however a person has edited it", () => {
  const plan = `## Summary

| Batch | Depends on |
|---|---|
| F1 | — |
| F2 | F1 |

### Batch F1 — one — open

### Batch F2 — two — open

## Open questions

| Severity | Question | Answer |
|---|---|---|
| Minor | Why? | a\\|b |
| Blocking | Who? | |
`;
  const reading = (text) => [batchesOf(markDone(text, "F1", "today")), questionsOf(text)];
  const edits = [
    [/ /g, "\u00a0"],
    [/^#.*/gm, " $& ##"],
    [/(#+ )(.*)/g, "$1**$2**"],
    ["Open questions", "Open questions:"],
    [/\| (Depends on|Answer)/g, "| **$1**"],
    [/^\|-.*\n/gm, ""],
    [/^\| (Blocking|F2)/gm, "\n$&"],
    [/^\|/gm, ""],
    ["\\|", "|"],
    [/^## .*/gm, "$&\n```sh\n# a note\n| a | b |\n```"],
  ];
  for (const [old, edited] of edits) expect(reading(plan.replace(old, edited))).toEqual(reading(plan));
  expect(reading(plan)[0].map(({ state, dependsOn }) => state + dependsOn)).toEqual(["done", "openF1"]);
  expect(reading(plan)[1].open.length).toBe(1);
  expect(() => batchesOf(plan.replace("### Batch F2", "## Batch F2"))).toThrow("must begin with ###");
  expect(() => readSheet("#### Step 2 — more")).toThrow("must begin with ###");
});

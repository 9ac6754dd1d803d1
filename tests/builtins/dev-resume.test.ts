// What a batch does with a checkout and with documents that a person has been at.

import { line, table } from "../../commands/dev/lib/markdown.ts";
import { batchesOf, markDone } from "../../commands/dev/lib/plan.ts";
import { featureOf, openProject } from "../../commands/dev/lib/project.ts";
import { launch } from "../../crews/dev-batches/places.ts";
import { objection } from "../../crews/dev-batches/powers.ts";

const write = (path, content) => tools.fileWrite({ path, content });
const sh = (command) => tools.shellCommand({ command });
const feature = featureOf("workbench", "a");

const PLAN = `| Owner |
|-|
| me |

## Summary

| Batch | Depends on |
|-|-|
<!-- | F1 | F9 | -->
| F1 | F2 |

### Batch F1 — ${line("#1 first")} — open
<!-- later
### Batch F3 — third — open
-->
### Batch F2 — second — open
`;

const SHEET = `## TDD sequence

### Step 1 — one

TDD: RED [x] GREEN [x] COST [x]

## Anchors

| Step | Test | Production |
|-|-|-|
| 1 | test/a | src/a |
`;

/** A batch whose implementer has written `src/a`. */
async function begun() {
  services.get("permissions").allow("shell_command");
  const layout = "{ domain: src, tests: test, build_outputs: [build] }";
  await write(".orkeon/repo.yaml", `layout: ${layout}\ncommands: { test: grep done src/a }\n`);
  await write("src/a", "to do\n");
  await sh(
    "git init -qb main && git add . && git -c user.name=T -c user.email=t@example.test commit -qm start",
  );
  await write(feature.plan, "### Batch F1 — one — open\n");
  await write(feature.sheet("F1"), SHEET);
  const project = await openProject();
  const again = () => launch(project, feature, "F1", false);
  const job = await again();
  await job.ledger.willWrite("src/a");
  await write("src/a", "done\n");
  await job.ledger.didWrite();
  const writing = (path) => objection(job, { name: "file_write", input: { path, content: "x" } }, path);
  return { job, again, writing };
}

test("a plan's comments and other tables are not read as the plan", () => {
  expect(batchesOf(PLAN)).toEqual([
    { id: "F1", name: "#1 first", state: "open", dependsOn: ["F2"] },
    { id: "F2", name: "second", state: "open", dependsOn: [] },
  ]);
  expect(markDone(PLAN, "F1", "today")).toBe(PLAN.replace("first — open", "first — done (today)"));
});

test("a model's text has no control character, and opens no comment", () => {
  expect(line("<!-- a\0b\x1b[2J")).toBe("\\<!-- a b [2J");
  expect(table(["A"], [["a\0b"]])).toContain("| a b |");
});

test("a role cannot overwrite an untracked file, or hide its diff", async () => {
  const { writing } = await begun();
  await write("src/build/notes", "mine\n");
  expect(await writing("src/build/notes")).toContain("git has no copy");
  expect(await writing("src/.gitattributes")).toContain("does not name");
  expect(await writing("src/build/new")).toBe(undefined);
});

test("a file whose changes git overlooks is refused", async () => {
  const { writing } = await begun();
  await sh("git checkout src/a && git update-index --skip-worktree src/a");
  expect((await test.command("/dev-batches", { mayFail: true })).log).toContain("overlook changes to src/a");
  await write("src/a", "done\n");
  expect(await writing("src/a")).toContain("overlook");
});

test("a VALID verdict does not cover a step that was opened after it", async () => {
  const { job, again } = await begun();
  await job.ledger.save({ isValid: true });
  expect((await again()).ledger.saved.isValid).toBe(true);
  await write(feature.sheet("F1"), SHEET.replace("GREEN [x]", "GREEN [ ]"));
  expect((await again()).ledger.saved.isValid).toBe(false);
});

test("a step whose code was discarded is opened again", async () => {
  const { again } = await begun();
  await sh("git checkout src/a");
  expect((await (await again()).sheet()).steps[0].open).toEqual(["GREEN", "COST"]);
});

test("a run whose batch was taken over writes no more", async () => {
  const { job, again } = await begun();
  await again();
  await expect(job.ledger.willWrite("src/a")).rejects.toThrow("another ork");
});

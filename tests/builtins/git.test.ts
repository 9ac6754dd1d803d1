const run = async (line, ...answers) => (await test.command(line, { answers })).output;

async function repository() {
  services.get("permissions").allow("shell_command");
  await tools.fileWrite({ path: "a *.txt", content: "one\n" });
  await tools.shellCommand({
    command:
      "git init -qb main && git add . && git -c user.name=T -c user.email=t@example.test commit -qm start",
  });
  await tools.fileWrite({ path: "a *.txt", content: "two\n" });
  await tools.fileWrite({ path: "new", content: "" });
}

test("diff and branch", async () => {
  await repository();
  expect(await run("/diff")).toMatch(/-one\n\+two\nUntracked: new$/);
  expect([await run("/diff --staged"), await run("/branch")]).toEqual(["No changes.", "main"]);
  expect((await test.command("/branch next", { mayFail: true })).log).toContain("not committed");
});

test("outside a repository, each command says so", async () => {
  for (const line of ["/diff", "/branch", "/commit", "/review"])
    expect((await test.command(line, { mayFail: true })).log).toContain("git init");
});

test("commit reads a diff once", async () => {
  await repository();
  test.mockLlm.respond("fix: two");
  await test.command("/commit", { answers: ["n"], mayFail: true });
  test.assertLlmCalled({ with: "+two" });
  expect(JSON.stringify(test.toolCalls).match(/git diff/g)).toEqual(["git diff"]);
});

test("review merges what the lenses find", async () => {
  await repository();
  const finding = (severity, message) => ({ file: "a", line: 1, severity, certainty: "shown", message });
  test.mockLlm.respond(
    ...[[finding("low", "Same")], [finding("high", "Same")], [finding("blocker", "Other")]].map((findings) =>
      JSON.stringify({ findings }),
    ),
  );
  expect(await run("/review HEAD")).toBe("- **blocker** `a:1` Other (shown)\n- **high** `a:1` Same (shown)");
  test.assertLlmCalled({ with: "+one", times: 3 });
});

test("commit asks first, and passes the message as text", async () => {
  await repository();
  test.mockLlm.respond("fix: $(touch owned) it's done");
  expect((await test.command("/commit", { answers: ["n"], mayFail: true })).log).toContain(
    "nothing was committed",
  );
  test
    .mockTool("shell_command")
    .when({ command: "git commit -m 'fix: $(touch owned) it'\\''s done' -- ':(top,literal)new'" })
    .respond({ exit_code: 0, stdout: "committed" });
  expect(await run("/commit new", "y")).toMatch(/committed$/);
});

test("commit --pr opens a pull request, but not from the default branch", async () => {
  await repository();
  test.mockLlm.respond("fix: two\n\nBecause.");
  expect((await test.command("/commit --yes --pr", { mayFail: true })).log).toContain("branch of its own");
  await tools.shellCommand({ command: "git switch -qc topic" });
  const git = test.mockTool("shell_command");
  const gives = (stdout) => ({ exit_code: 0, completed: true, stdout, stderr: "" });
  git.when({ command: "git commit -m 'fix: two\n\nBecause.' -- ':(top,literal)new'" }).respond(gives(""));
  git.when({ command: "git push --set-upstream origin HEAD" }).respond(gives(""));
  git.when({ command: "git config --get remote.origin.url" }).respond(gives("git@github.com:o/r.git"));
  test.mockTool("github").respond({ items: [{ url: "https://example.test/1" }] });
  expect(await run("/commit new --yes --pr")).toContain("Opened https://example.test/1");
  test.assertToolCalled("github", {
    with: { base: "main", head: "topic", title: "fix: two", body: "Because.\n" },
  });
});

test("passes takes a count", async () => {
  await repository();
  test.mockLlm.respond('{"findings":[]}');
  await run("/passes 2");
  expect(test.llmCalls).toHaveLength(6);
});

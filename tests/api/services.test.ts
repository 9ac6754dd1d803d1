test("tools are enumerable, detachable, and reject with their subject", async () => {
  const { fileRead } = tools;
  expect([Object.keys(tools).includes("shellCommand"), typeof tools.nothing, "glob" in tools]).toEqual([
    true,
    "undefined",
    true,
  ]);
  await expect(fileRead({ path: "gone", unknown: 1 })).rejects.toThrow(
    /^tools\.fileRead failed \[path=gone\]: File not found/,
  );
  test.mockTool("glob").when({ pattern: "x" }).respond({ success: false, error: "mocked" });
  await expect(tools.glob({ pattern: "x" })).rejects.toThrow("tools.glob failed: mocked");
  expect(await tools.glob({ pattern: "y" })).toEqual({ paths: [], truncated: false });
  test.assertToolCalled("glob", { times: 2 });
  expect(() => test.assertToolCalled("grep")).toThrow("0 times");
});

test("session_store keeps messages and state", async () => {
  const store = (operation, fields) => tools.sessionStore({ operation, ...fields });
  await store("write_messages", { messages: ["a", "b", "c"].map((content) => ({ role: "user", content })) });
  await store("append_message", { role: "assistant", content: "d" });
  expect((await store("truncate", { retain_count: 1 })).removed_count).toBe(1);
  expect((await tools.sessionStore()).messages.map(({ content }) => content)).toEqual(["a", "c", "d"]);
  await store("set_state", { values: { x: "1", y: "2" } });
  await store("set_state", { key: "x", value: null });
  expect([
    await store("get_state", { key: "x" }),
    (await store("get_state", { keys: ["x", "y"] })).values,
  ]).toEqual([{ success: true }, { y: "2" }]);
  await store("set_title", { title: "T" });
  const path = await services.get("session").save();
  await store("reset");
  expect(await services.get("session").load(path)).toBe(3);
  expect((await store("get_metadata")).metadata).toMatchObject({ title: "T", messageCount: 3 });
  expect((await tools.sessionCost()).total_cost_usd).toBe("n/a");
});

test("memory_store keeps notes", async () => {
  const { id } = await tools.memoryStore({ operation: "add", category: "user", content: "old" });
  await tools.memoryStore({ operation: "replace", id, content: "new" });
  expect((await tools.memoryStore({ operation: "get", id })).entry).toMatchObject({
    category: "user",
    content: "new",
  });
  await tools.memoryStore({ operation: "delete", id });
  await expect(tools.memoryStore({ operation: "get", id })).rejects.toThrow("not found");
});

test("the services answer at once", async () => {
  const permissions = services.get("permissions");
  permissions.allow("shell_command", "command", "npm test*");
  permissions.deny("grep");
  expect(permissions.list()).toEqual(["allow shell_command command=npm test*", "deny grep"]);
  permissions.clear();
  expect([permissions.list(), services.get("approvals").list(), services.get("commands").get("t1")]).toEqual([
    [],
    [],
    null,
  ]);
  expect([
    services.get("tools")[0].Name,
    services.get("llm").Name,
    services.get("script-host").listCrews().includes("main-loop"),
  ]).toEqual(["file_read", "none", true]);
  expect(services.get("runtime").version).toMatch(/^\d+\.\d+/);
  await services.get("fs").writeText("a", "b");
  expect(await services.get("fs").readText("a")).toBe("b");
  expect(services.has("configuration")).toBe(false);
  expect(() => services.get("configuration")).toThrow("no service");
});

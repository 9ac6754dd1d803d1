test("answers from a file", async () => {
  await tools.fileWrite({ path: "README.md", content: "It counts sheep." });
  test.mockLlm
    .when("project for")
    .respond({ toolCalls: [{ name: "file_read", input: { path: "README.md" } }] });
  test.mockLlm.when("counts sheep").respond("Counting sheep.");

  expect(await test.crew("NAME")).toBe("Counting sheep.");
  test.assertToolCalled("file_read", { times: 1 });
});

test("analyze gives the facts, then the model's reading of them", async () => {
  await tools.fileWrite({ path: "app/main.py", content: "from lib.sums import total\n" });
  await tools.fileWrite({ path: "lib/sums.py", content: "def total(): pass\n" });
  expect((await test.command("/analyze --raw")).output).toContain("n0 --> n1");
  test.mockLlm.respond("Two layers.");
  expect((await test.command("/analyze")).output).toContain("Two layers.");
});

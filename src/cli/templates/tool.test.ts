test("counts words", async () => {
  await tools.fileWrite({ path: "poem.txt", content: "one two\nthree\n" });
  expect(await tools.call("NAME", { path: "poem.txt" })).toEqual({ words: 3 });
});

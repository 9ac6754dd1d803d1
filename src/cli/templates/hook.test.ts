test("keeps tools away from lock files", async () => {
  await expect(tools.fileWrite({ path: "Cargo.lock", content: "" })).rejects.toThrow("package manager");
  await tools.fileWrite({ path: "notes.txt", content: "" });
});

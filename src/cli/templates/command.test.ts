test("greets by name", async () => {
  const { output } = await test.command("/NAME Ada --loud");
  expect(output).toBe("HELLO, ADA!");
});

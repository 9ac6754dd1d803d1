test("the speech commands name the setting that they need", async () => {
  for (const line of ["/transcribe a.wav", "/voice", "/say hello"])
    expect(await test.command(line).catch(String)).toContain("Orkeon:Speech:BaseUrl");
});

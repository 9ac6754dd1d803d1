// Measures the crew beside this file: `ork eval examples/crews/release-notes/quality.eval.ts`.

export default defineSuite({
  runs: 3,
  check: ({ output }) => expect(output.split(/\s+/).length).toBeLessThan(51),
  cases: [
    {
      name: "names the flag",
      inputs: { changes: "Add --json to the list command" },
      check: ({ output }) => expect(output).toContain("--json"),
    },
    {
      name: "is for users",
      inputs: { changes: "Fix an off-by-one in Pager::next that dropped the last row" },
      judge: "It says what users will notice, and names no function or type.",
    },
  ],
});

export default defineSuite({
  crew: "NAME",
  runs: 3,
  cases: [
    {
      name: "purpose",
      inputs: { question: "What is this project for?" },
      check: ({ output }) => expect(output.length).toBeGreaterThan(20),
      // A model can check what code cannot:
      // judge: "It says what the project does, and does not merely list files.",
    },
  ],
});

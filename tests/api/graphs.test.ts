test("a machine runs guard, exit and entry", async () => {
  const seen = [];
  const note =
    (what) =>
    async ({ state, payload }) =>
      seen.push(`${what} ${state}`) && payload;
  const states = {
    shut: { transitions: { open: { target: "ajar", guard: note("guard") } }, onExit: note("exit") },
    ajar: { onEntry: note("entry") },
  };
  const door = stateMachine({ name: "door", initial: "shut", states });
  expect([
    await door.send("toString"),
    await door.send("open", false),
    await door.send("open", true),
    door.current,
  ]).toEqual(["shut", "shut", "ajar", "ajar"]);
  expect(seen).toEqual(["guard shut", "guard shut", "exit shut", "entry ajar"]);
  expect(() =>
    stateMachine({ initial: "x", states: { a: { transitions: { go: { target: "y" } } } } }),
  ).toThrow(/"x".*"y"/);
});

const counter = (graphConfig, step = async (n) => n + 1) =>
  stateGraph({
    nodes: { step },
    edges: { [START]: "step", step: (n) => (n < 4 ? "step" : END) },
    graphConfig,
  });

test("a graph loops to its end", async () => {
  expect(await counter().run(0)).toBe(4);
  expect((await Array.fromAsync(counter().runStream(2))).map(Object.values)).toEqual([
    ["step", "step", 3],
    ["step", "END", 4],
  ]);
});

test("a graph keeps to its limits", async () => {
  await expect(counter().run(-500)).rejects.toThrow("maxTransitions of 200");
  await expect(counter({ maxStateVisits: 3 }).run(0)).rejects.toThrow("maxStateVisits");
  await expect(counter({ circuitBreakerPreset: "Strict" }).run(0)).rejects.toThrow("maxRetryCycles");
  await expect(
    counter({ maxTotalDurationSeconds: 0.01 }, () => new Promise((wake) => setTimeout(wake, 1e9))).run(0),
  ).rejects.toThrow("timeout");
});

test("a graph reports all its faults at once", () => {
  const same = (state) => state;
  const build = () =>
    stateGraph({
      nodes: { a: same, lone: same, round: same },
      edges: { [START]: "a", a: "ghost", round: "round" },
    });
  for (const fault of [
    '"ghost", which is not',
    '"lone" is unreachable',
    '"lone" has no outgoing edge',
    '"round" has no path to END',
  ])
    expect(build).toThrow(fault);
});

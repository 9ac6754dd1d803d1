const agent = (name) => agentBuilder().name(name).role("worker").goal("work");
const crewOf = (...builders) => crewBuilder().withAgents(builders.map((builder) => builder.build()));
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const never = () => sleep(1e9);

/** Runs `body` as the first agent of a crew with the others. */
const inside = (body, ...others) =>
  crewOf(
    agent("main").body((_, ctx) => body(ctx)),
    ...others,
  )
    .build()
    .runAgent("main");

test("misuse names the call and what was expected", () => {
  expect(() => agentBuilder().name("a").build()).toThrow("agentBuilder().build needs role(...)");
  expect(() => agent("a").llm("gpt")).toThrow("llm.model(...)");
  expect(() => agent("a").concurrency(2)).toThrow("concurrency expects 1");
  expect(() => agent("a").effort("huge")).toThrow("one of low, medium");
  expect(() => agent("a").withAutonomousTool({ name: "t" })).toThrow("a built tool");
  expect(() => crewBuilder().withAgent(agent("a"))).toThrow("call build() on it");
  expect(() => crewBuilder().process("wild")).toThrow("one of sequential");
  expect(() => crewBuilder().process("hierarchical").build()).toThrow("needs manager");
  expect(() => crewBuilder().manager(agent("a").build()).build()).toThrow("takes no manager");
  expect(() => taskBuilder().when("a", "otherwise").when("b", "otherwise")).toThrow("only once");
  expect(() =>
    crewBuilder()
      .withTask(taskBuilder().description("d").agent(agent("a").build()).build())
      .build(),
  ).toThrow("not in the crew");
  expect(() => toolBuilder().name("t").build()).toThrow("execute");
  expect(() => llm.default_.with({ topP: 1 })).toThrow('no "topP"');
});

test("a run gives each body its turn, between the hooks", async () => {
  const seen = [];
  const crew = crewOf(
    agent("a")
      .onAgentStart(() => seen.push("joined"))
      .body((input) => ({ input: typeof input })),
    agent("b").onAgentStop(() => seen.push("left")),
  )
    .onCrewStart((ctx) => seen.push(ctx.crew.name))
    .onCrewComplete((_, result) => seen.push(result.tasks.length))
    .build();
  expect(await crew.run()).toMatchObject({
    output: '{"input":"undefined"}',
    tasks: [{ name: "a" }, { output: null }],
  });
  expect(
    (await Array.fromAsync(crew.runStream())).map((event) => `${event.type} ${event.payload.name}`),
  ).toEqual(["agent.start a", "agent.stop a", "agent.start b", "agent.stop b"]);
  crew.remove("b");
  expect(seen).toEqual(["joined", "crew", 2, "crew", 2, "left"]);
});

test("the roster refuses what does not fit", async () => {
  const a = agent("a").build();
  const free = agent("free").build();
  const crew = crewBuilder().withAgent(a).build();
  const classOf = async (work) => work();
  expect([crew.has(a), crew.findById(a.id), crew.findByRole("worker"), crew.findByName("z")]).toEqual([
    true,
    a,
    [a],
    undefined,
  ]);
  await expect(classOf(() => crew.add(a))).rejects.toBeInstanceOf(AgentAlreadyInCrewError);
  await expect(classOf(() => crew.add(agent("a").build()))).rejects.toBeInstanceOf(DuplicateAgentNameError);
  await expect(crew.runAgent("z")).rejects.toMatchObject({
    name: "AgentNotInThisCrewError",
    agentName: "z",
    clrType: "AgentNotInThisCrewException",
  });
  await expect(crew.runAgent(free)).rejects.toBeInstanceOf(AgentNotInCrewError);
  await expect(inside((ctx) => ctx.delegate("main"))).rejects.toBeInstanceOf(RecursiveAgentInvocationError);
});

test("onError retries, falls back, skips or fails", async () => {
  const failing = (recover) =>
    crewOf(
      agent("a")
        .withState(async () => ({ fresh: true }))
        .body((_, ctx) => ctx.receive({ timeout: 1 }))
        .onError(recover),
    );
  const seen = [];
  const retried = failing(
    ({ code, attempt }) => seen.push(code + attempt) && ErrorAction.retry({ max: 2, delay: "1ms" }),
  );
  await expect(
    retried
      .onCrewError((_, message) => seen.push(message.slice(0, 7)))
      .build()
      .run(),
  ).rejects.toBeInstanceOf(ReceiveTimeoutError);
  expect(seen).toEqual(["receive_timeout1", "receive_timeout2", "timeout"]);
  expect(
    (
      await failing(() => ErrorAction.fallback("spare"))
        .build()
        .run()
    ).output,
  ).toBe("spare");
  expect(
    (
      await failing(() => ErrorAction.skip())
        .build()
        .run()
    ).tasks[0].output,
  ).toBe(null);
  await expect(
    failing(() => "what?")
      .build()
      .run(),
  ).rejects.toThrow("timeout");
});

test("cancellation rejects at once, bypasses onError and frees the agent", async () => {
  let signal = null;
  const stuck = agent("a")
    .onError(() => ErrorAction.skip())
    .body((input, ctx) => {
      signal = ctx.signal;
      return input ?? never();
    });
  const crew = crewOf(stuck).build();
  const control = new AbortController();
  setTimeout(() => control.abort(), 5);
  await expect(crew.run({ signal: control.signal })).rejects.toMatchObject({ name: "AbortError" });
  expect([signal.IsCancellationRequested, signal.CanBeCanceled]).toEqual([true, true]);
  await expect(crew.runAgent("a", undefined, { timeout: "5ms" })).rejects.toThrow("timeout");
  expect(await crew.runAgent("a", "free")).toBe("free");
});

test("one agent makes one attempt at a time, and different agents overlap", async () => {
  const seen = [];
  const logged = (name) =>
    agent(name).body(async () => {
      seen.push(`+${name}`);
      await sleep(10);
      seen.push(`-${name}`);
    });
  const crew = crewOf(logged("a"), logged("b")).build();
  await Promise.all(["a", "a", "b"].map((name) => crew.runAgent(name)));
  expect(seen.slice(0, 2)).toEqual(["+a", "+b"]);
  expect(seen.filter((step) => step.endsWith("a"))).toEqual(["+a", "-a", "+a", "-a"]);
});

test("state is replaced only through with, in order", () =>
  inside(async (ctx) => {
    await Promise.all([
      ctx.state.with(() => sleep(5).then(() => ({ n: 1 }))),
      ctx.stateWith(({ n }) => ({ n: n + 1 })),
    ]);
    expect({ ...ctx.state }).toEqual({ n: 2 });
    await expect((async () => Object.assign(ctx.state, { n: 3 }))()).rejects.toMatchObject({
      propertyName: "n",
    });
    expect(() => Object.assign(ctx, { state: {} })).toThrow("ctx.state.with");
  }));

test("locks, memory and messages", () =>
  inside(
    async (ctx) => {
      const order = [];
      await Promise.all([
        ctx.crew.lock("l", () => sleep(5).then(() => order.push(1))),
        ctx.crew.lock("l", () => order.push(2)),
        ctx.lock("l", () => order.push(0)),
      ]);
      expect(order).toEqual([0, 1, 2]);
      await ctx.memory.crew.store("fact", { text: "Tea is hot" });
      expect([await ctx.memory.crew.search("tea"), await ctx.memory.agent.get("fact")]).toMatchObject([
        [{ id: "fact" }],
        undefined,
      ]);
      ctx.send("peer", "one");
      ctx.broadcast("two");
      expect(await ctx.delegate("peer")).toEqual(["one", "two", true]);
      await expect(ctx.receive({ timeout: 0 })).rejects.toMatchObject({ timeoutMs: 0 });
      expect(ctx.fileSystem.prompt).toContain("/workspace");
    },
    agent("peer").body(async (_, ctx) => [
      await ctx.receive(),
      await ctx.receive(),
      await ctx.memory.crew.delete("fact"),
    ]),
  ));

test("topics and queues", () =>
  inside(async ({ events }) => {
    const topic = events.topic("t");
    const queue = events.queue("q");
    const seen = [];
    topic.subscribe((event) => sleep(2).then(() => event.markHandled()));
    const stopper = topic.subscribe((event) => event.stopPropagation());
    topic.subscribe((event) => seen.push([event.value, event.handlerCount, event.maxHandlers]));
    await topic.publish("stopped");
    stopper.unsubscribe();
    await events.topic("t").publish("heard");
    expect(seen).toEqual([["heard", 1, 2]]);
    const first = queue.pop();
    const second = queue.pop();
    queue.push(1);
    expect(queue.info()).toEqual({ length: 0, waiters: 1 });
    queue.kick();
    await expect(second).rejects.toBeInstanceOf(WaiterKickedError);
    queue.push(2);
    expect([await first, queue.peek(), queue.length]).toEqual([1, 2, 1]);
  }));

test("spawns and depth spend one budget", async () => {
  const spawner = agent("a").body((_, ctx) => ["x", "y"].map((name) => ctx.spawn(agent(name))));
  const crew = crewOf(spawner).budget({ spawnedAgents: 1, tokens: "bad" }).build();
  await expect(crew.run()).rejects.toMatchObject({ dimension: "spawnedAgents" });
  expect(crew.agents).toHaveLength(2);
  const relay = (name, next) => agent(name).body((_, ctx) => ctx.delegate(next));
  await expect(
    crewOf(relay("a", "b"), relay("b", "c"), agent("c")).budget({ delegationDepth: 1 }).build().run(),
  ).rejects.toMatchObject({ dimension: "delegationDepth" });
  await expect(inside((ctx) => ctx.delegate("b", 1, { budget: { tokens: -1 } }), agent("b"))).rejects.toThrow(
    "tokens cannot be -1",
  );
});

test("background children report to the next step, and can be asked more", async () => {
  test.mockLlm.when("agent quick completed: found").respond("noted");
  test.mockLlm.when("agent broken failed: no").respond("noted");
  test.mockLlm.when("look").respond("found");
  test.mockLlm.respond("waiting");
  const main = agent("main").body(async (_, ctx) => {
    const started = ["quick", "broken", "stuck"].map((name) => ctx.spawnBackground(name, "look"));
    expect([started[0], crew.stop("a3")]).toEqual([{ id: 1, agent: "quick" }, true]);
    await ctx.llm.act("wait", { waitFor: "children" });
  });
  const broken = agent("broken").body((_, ctx) => Promise.reject(new Error(`no ${ctx.instanceId}`)));
  const crew = crewOf(main, agent("quick"), broken, agent("stuck").body(never)).build();
  await crew.runAgent("main");
  expect(crew.instances().map(({ state }) => state)).toEqual(["completed", "failed", "stopped"]);
  test.assertLlmCalled({ with: "agent quick completed: found" });
  test.assertLlmCalled({ with: "agent broken failed: no a2" });
  await crew.send("a1", "more");
  expect(
    test.llmCalls
      .at(-1)
      .messages.map(({ content }) => content)
      .slice(1),
  ).toEqual(["look", "found", "more"]);
});

test("the model calls built tools, which check their input", async () => {
  const schema = { input: { type: "object", properties: { n: { type: "number" } }, required: ["n"] } };
  const twice = toolBuilder()
    .name("twice")
    .withSchema(schema)
    .access("read")
    .execute(({ n }, ctx) => ({ n: n * 2, ctx }))
    .build();
  expect(twice.execute({ n: 1 }, "given")).toEqual({ n: 2, ctx: "given" });
  test.mockLlm.respond({ toolCalls: [{ name: "twice", input: { n: "4" } }, { name: "twice" }] }, "done");
  await crewOf(
    agent("a")
      .withAutonomousTool(twice)
      .body((_, ctx) => ctx.llm.act("go", { context: "background" })),
  )
    .build()
    .run();
  const [context, , , good, bad] = test.llmCalls[1].messages.map(({ content }) => content);
  expect([context, good]).toEqual(["background", '{"n":8}']);
  expect(bad).toContain("ERROR: wrong arguments for twice");
});

test("an unknown tool rejects before any model call", async () => {
  const crew = crewOf(
    agent("a")
      .tools(["FILE_READ", "nope"])
      .body((_, ctx) => ctx.llm.act("go")),
  ).build();
  await expect(crew.run()).rejects.toMatchObject({
    name: "UnknownToolError",
    agentName: "a",
    toolNames: ["nope"],
  });
  test.assertLlmCalled({ times: 0 });
});

test("agents keep to their working roots, also at once", async () => {
  await Promise.all(["x", "y"].map((name) => tools.fileWrite({ path: `${name}/name`, content: name })));
  const rooted = (name) =>
    agent(name)
      .workingRoot(`/workspace/${name}`)
      .body(async (path, ctx) => (await sleep(1).then(() => ctx.tools.fileRead({ path }))).content);
  const crew = crewOf(rooted("x"), rooted("y"), rooted("gone")).build();
  expect(await Promise.all([crew.runAgent("x", "name"), crew.runAgent("y", "name")])).toEqual(["x", "y"]);
  await expect(crew.runAgent("x", "../y/name")).rejects.toBeInstanceOf(PermissionDeniedError);
  await expect(crew.runAgent("gone")).rejects.toThrow("not a folder");
});

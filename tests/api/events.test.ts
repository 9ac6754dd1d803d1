/** Runs `body` with the events of a crew. */
function withEvents(builder, body) {
  const main = agentBuilder().name("main").role("worker").goal("work");
  const crew = builder.withAgent(main.body((_, ctx) => body(ctx.events, ctx)).build()).build();
  return crew.runAgent("main");
}

const order = { type: "object", required: ["sku"], properties: { sku: { type: "string" } } };

// First, while the worker has not yet asked the host for its settings.
test("an agent that was cancelled can still push", async () => {
  const stopping = new AbortController();
  let pushed = 0;
  const main = agentBuilder().name("main").role("worker").goal("work");
  main.body((_, ctx) => {
    stopping.abort();
    ctx.events.queue("last").push(1);
    pushed = ctx.events.queue("last").length;
  });
  const crew = crewBuilder().withAgent(main.build()).build();
  await crew.runAgent("main", null, { signal: stopping.signal }).catch(() => {});
  expect(pushed).toBe(1);
});

test("a crew is held to its links, in each direction", () =>
  withEvents(
    crewBuilder()
      .links({ send: ["orders.*"] })
      .links({ receive: ["stock"] }),
    async (events, ctx) => {
      const orders = events.queue("orders.new");
      orders.push(1);
      await expect(orders.pop()).rejects.toBeInstanceOf(EventLinkError);
      expect(() => orders.peek()).toThrow("may not receive on orders.new");
      expect(() => orders.kick()).toThrow("may not receive");
      expect(orders.length).toBe(1);
      expect(() => events.queue("ordersXnew").push(1)).toThrow("links({ send: [...] })");
      expect(() => events.topic("stock2").subscribe(() => {})).toThrow("may not receive");
      const heard = [];
      events.topic("stock").subscribe((event) => heard.push(event.value));
      await expect(events.topic("stock").publish(1)).rejects.toMatchObject({ direction: "send" });
      expect(heard).toEqual([]);
      ctx.send("main", "the inbox needs no link");
      expect(await ctx.receive()).toBe("the inbox needs no link");
    },
  ));

test("a queue drops an id that it has had, also after the pop", () =>
  withEvents(crewBuilder(), async (events) => {
    const jobs = events.queue("jobs");
    const waiting = jobs.pop();
    expect(jobs.push("first", { id: "1" })).toBe(true);
    expect(await waiting).toBe("first");
    expect(jobs.push("again", { id: "1" })).toBe(false);
    expect(events.queue("other").push("first", { id: "1" })).toBe(true);
    expect(["same", "same"].map((value) => jobs.push(value))).toEqual([undefined, undefined]);
    expect(jobs.length).toBe(2);
    expect(() => jobs.push(0, { id: {} })).toThrow("id expects text");
  }));

test("a schema binds every sender, and a refused message keeps its id", () =>
  withEvents(crewBuilder().eventSchema("order", order).eventSchema("any", {}), async (events) => {
    const orders = events.queue("orders", { schema: "order" });
    expect(() => events.queue("orders").push({ sku: 1 }, { id: "1" })).toThrow("/sku");
    expect(() => orders.push(undefined)).toThrow("does not fit order");
    expect(() => orders.push({ sku: 1n })).toThrow("not JSON");
    const good = { sku: "A1" };
    expect(orders.push(good, { id: "1" })).toBe(true);
    expect(await orders.pop()).toBe(good);
    await expect(events.topic("news", { schema: "order" }).publish({})).rejects.toBeInstanceOf(
      EventSchemaError,
    );
    expect(() => events.topic("other", { schema: "odrer" })).toThrow("has no schema odrer");
    expect(() => events.queue("orders", { schema: "any" })).toThrow("has the schema order already");
  }));

test("wrong declarations fail in the builder", () => {
  expect(() => crewBuilder().links(["orders"])).toThrow("{ send: [names], receive: [names] }");
  expect(() => crewBuilder().links({ publish: ["orders"] })).toThrow("{ send: [names], receive: [names] }");
  expect(() => crewBuilder().links({ send: "orders" })).toThrow("a list");
  expect(() => crewBuilder().eventSchema("a", { type: "wild" })).toThrow("JSON Schema is not valid");
  expect(() => crewBuilder().eventSchema("a", order).eventSchema("a", order)).toThrow("a new id");
});

// Each marked line must be a type error, and each other line must not.

defineCommand({
  name: "deploy",
  description: "Deploys",
  args: { env: { type: "string", choices: ["dev", "prod"], required: true }, count: { type: "number" } },
  async handler(args, ctx) {
    const env: "dev" | "prod" = args.env;
    // @ts-expect-error: no such argument
    ctx.write(args.region);
    // @ts-expect-error: an optional argument may be null
    args.count.toFixed();
    // @ts-expect-error: not one of the choices
    if (env === "test") return;
    // @ts-expect-error: no such input field
    await tools.fileRead({ file: "a" });
    // @ts-expect-error: no such result field
    (await tools.glob({ pattern: "*" })).files;
    // @ts-expect-error: no such tool
    await tools.fileReed({ path: "a" });
    // @ts-expect-error: no such service
    ctx.services.get("configuration");
    // @ts-expect-error: a confirmation is no text
    (await ctx.prompt({ type: "confirm", message: "Sure?" })).trim();
  },
});

// @ts-expect-error: a prompt hook has no `input`
defineHook({ on: "prompt", handler: (event) => ({ text: event.input }) });
// @ts-expect-error: no such event
defineHook({ on: "later", handler() {} });
// @ts-expect-error: an agent must be built
crewBuilder().withAgent(agentBuilder());
// @ts-expect-error: no such process
crewBuilder().process("random");
// @ts-expect-error: the target is not a state
stateMachine({ initial: "a", states: { a: { transitions: { go: { target: "b" } } } } });
// @ts-expect-error: scripts have no Node
process.exit();

agentBuilder()
  .withState({ count: 0 })
  .body((_input, ctx) => {
    // @ts-expect-error: state changes only through `with`
    ctx.state.count = 1;
    return ctx.state.with(({ count }) => ({ count: count + 1 }));
  });

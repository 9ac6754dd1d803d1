defineCommand({
  name: "NAME",
  description: "Greets someone",
  args: {
    who: { type: "string", default: "world" },
    loud: { type: "boolean" },
  },
  handler(args, ctx) {
    const greeting = `Hello, ${args.who}!`;
    return ctx.continue(args.loud ? greeting.toUpperCase() : greeting);
  },
});

import { learnIfWanted } from "../lib/memory.ts";

defineCommand({
  name: "clear",
  aliases: ["c", "reset-session"],
  description: "Start a new session, keeping the mode and the model. The old one stays saved",
  async handler(_args, ctx) {
    const session = services.get("session");
    const model = session.state("selected_model");
    await learnIfWanted(ctx.llm);
    session.reset();
    session.setState("selected_model", model);
    services.get("permissions").clear();
    services.get("config").set("effort", null, { session: true });
    ctx.clear();
    return ctx.continue("This is a new session.");
  },
});

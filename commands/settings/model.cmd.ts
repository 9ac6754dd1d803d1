defineCommand({
  name: "model",
  aliases: ["m"],
  description: "Show or choose the model for the next turns",
  usage: "[list | reset | <name>]",
  handler({ raw: [name = "show"] }, ctx) {
    const session = services.get("session");
    const { availableModels } = session.info();
    if (name !== "show" && name !== "list") {
      session.setState("selected_model", name === "reset" ? null : name);
      if (name !== "reset" && availableModels.length > 0 && !availableModels.includes(name))
        console.warn(`${name} is not in Llm:AvailableModels`);
      if (services.get("config").get("llm.profile")) console.warn("llm.profile is set, and its model wins");
    }
    const others = name === "list" ? availableModels.map((model) => `  ${model}`) : [];
    return ctx.continue([`Model: ${session.info().model || "none; run `ork setup`"}`, ...others].join("\n"));
  },
});

defineCommand({
  name: "effort",
  description: "Show or set how hard the model thinks",
  args: {
    level: {
      type: "string",
      choices: ["show", "low", "medium", "high", "xhigh", "max", "reset"],
      default: "show",
    },
  },
  handler({ level }, ctx) {
    const config = services.get("config");
    if (level !== "show") config.set("effort", level === "reset" ? null : level, { session: true });
    return ctx.continue(`Effort: ${config.get("effort") ?? "the provider's default"}`);
  },
});

defineCommand({
  name: "status",
  aliases: ["version", "env", "upgrade"],
  description: "Show the version, the model, the session and the crews",
  handler(_args, ctx) {
    const { provider } = services.get("llm");
    const runtime = services.get("runtime");
    const { id, title, messages, model } = services.get("session").info();
    const { cost } = services.get("usage").report();
    const lines = [
      `ork ${runtime.version} (${runtime.engine}, ${runtime.channel})`,
      `Project: ${runtime.health().project}`,
      provider === "none" ? "Model: none; run `ork setup`" : `Model: ${model || "none"} (${provider})`,
      `Mode: ${services.get("permissions").mode()}`,
      `Session: ${title ?? id}, ${messages} messages, cost ${cost === null ? "n/a" : `$${cost.toFixed(4)}`}`,
      `Crews: ${services.get("script-host").listCrews().join(", ")}`,
    ];
    return ctx.continue(lines.join("\n"));
  },
});

defineCommand({
  name: "release-notes",
  description: "Show what is new in this version",
  handler: (_args, ctx) => ctx.writeBlock({ kind: "markdown", text: services.get("runtime").releaseNotes }),
});

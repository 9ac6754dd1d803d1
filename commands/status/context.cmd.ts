defineCommand({
  name: "context",
  aliases: ["ctx", "ctx-viz"],
  description: "Show how full the model's window is",
  async handler(_args, ctx) {
    const {
      used_tokens: used,
      context_window_tokens: window,
      used_tokens_by_kind: kinds,
    } = await tools.tokenBudget();
    const share = Math.min(used / window, 1);
    const { cacheHitTokens, cacheWriteTokens } = services.get("usage").report();
    ctx.writeLine(`[${"#".repeat(Math.round(share * 20)).padEnd(20, ".")}] ${Math.round(share * 100)}%`);
    ctx.writeLine(
      `About ${used} of ${window} tokens, in ${services.get("session").info().messages} messages`,
    );
    ctx.writeLine(`user ${kinds.user}, assistant ${kinds.assistant}, tools ${kinds.tool}`);
    return ctx.continue(`cacheRead ${cacheHitTokens ?? "n/a"}, cacheWrite ${cacheWriteTokens ?? "n/a"}`);
  },
});

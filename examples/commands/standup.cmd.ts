// A command that starts a crew, and prints its answer when the ticket ends.

defineAsyncCommand({
  name: "standup",
  description: "Write stand-up notes from a file of notes",
  args: { notes: { type: "string", default: "NOTES.md" } },
  dispatch({ notes }, ctx) {
    ctx.services.get("script-host").runCrewAsync("standup", { notes }, { foreground: true });
  },
  completed(result, ctx) {
    if (!result.success) return ctx.fail(result.error ?? "the crew failed");
    return ctx.continue(result.streamed ? "" : result.payload);
  },
});

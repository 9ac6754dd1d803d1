import { addNote } from "../lib/turns.ts";

defineCommand({
  name: "btw",
  description: "Add a note to the conversation, with no answer",
  usage: "<text>",
  async handler(_args, ctx) {
    if (!ctx.command.text) return ctx.fail("usage: /btw <text>");
    await addNote(`A note from the user: ${ctx.command.text}`);
    return ctx.continue("Noted.");
  },
});

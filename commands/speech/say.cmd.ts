import { say, stopSpeaking } from "../lib/speech.ts";
import { lastAnswer } from "../lib/turns.ts";

defineCommand({
  name: "say",
  description: "Read a text aloud, or the last answer",
  usage: "[--voice NAME] [text] | --stop",
  async handler(_args, ctx) {
    if (ctx.command.text === "--stop") return await stopSpeaking();
    const [, voice, given] = ctx.command.text.match(/^(?:--voice\s+(\S+)\s*)?(.*)$/s) ?? [];
    const text = given || lastAnswer();
    if (!text) return ctx.fail("there is no answer to read yet; give a text");
    if (!(await say(text, voice))) return ctx.continue("It has no words to read.");
  },
});

import { dictate } from "../lib/speech.ts";
import { parseRequest, showAnswer, startTurn } from "../lib/turns.ts";

const DICTATION = "/output/transcripts/dictation.txt";

defineAsyncCommand({
  name: "voice",
  description: "Dictate a request; /voice send sends it",
  args: {
    action: { type: "string", choices: ["send"] },
    go: { type: "boolean", description: "Send it at once" },
    lang: { type: "string" },
    prompt: { type: "string", description: "Words to spell right" },
    max: { type: "number", min: 1, max: 600, default: 60, description: "The longest recording, in seconds" },
    silence: { type: "number", min: 0.5, max: 10, default: 2, description: "The silence that ends it" },
  },
  async dispatch({ action, go, lang, prompt, max, silence }, ctx) {
    const files = services.get("fs");
    if (action === "send") {
      const kept = await files.readText(DICTATION).catch(() => "");
      return kept
        ? startTurn(ctx, parseRequest(kept))
        : ctx.fail("there is nothing to send; /voice records it");
    }
    // A recording that fails must leave nothing to send.
    await files.writeText(DICTATION, "");
    console.log("Listening…");
    const text = await dictate({ language: lang, prompt, max, silence });
    if (!text) return ctx.fail("no words were recognised");
    await files.writeText(DICTATION, text);
    ctx.write(`${text}\n`);
    // Unseen, a misheard word must not choose the mode.
    if (go) return startTurn(ctx, { prompt: text });
    console.log("/voice send sends it.");
  },
  completed: showAnswer,
});

// One transcription, in a worker of its own, as it may take minutes.

import { transcribe } from "../../commands/lib/speech.ts";

const { path, ...hints } = inputs as { path: string } & Ork.SpeechHints;

export const result = await transcribe(path, hints);

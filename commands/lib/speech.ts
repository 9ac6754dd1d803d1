// Speech through the endpoint of the settings, or else through a speech server's MCP tools.

const NO_BACKEND = "speech needs Orkeon:Speech:BaseUrl in the settings, or an MCP server with the tool";

/** What servers call each argument. The first that a tool has is used. */
const NAMES: Record<string, string[]> = {
  path: ["path", "file", "file_path", "audio_path"],
  language: ["language", "lang"],
  prompt: ["prompt", "initial_prompt"],
  max: ["max_seconds", "max_duration", "max"],
  silence: ["silence_seconds", "silence_duration", "silence"],
};

async function viaServer(name: string, given: object): Promise<string> {
  const tool = services.get("tools").find((each) => each.name === name);
  if (!tool) throw new Error(`${NO_BACKEND} ${name}`);
  const known = Object(tool.describe().parameters).properties ?? {};
  const input = Object.entries(given)
    .filter(([, value]) => value != null)
    .map(([key, value]) => [NAMES[key]?.find((each) => each in known) ?? key, value]);
  return textOf(await tools.call<unknown>(name, Object.fromEntries(input)));
}

function textOf(result: unknown): string {
  if (typeof result === "string") return result.trim();
  const { text, transcription, result: wrapped } = Object(result) as Record<string, unknown>;
  const found = text ?? transcription ?? wrapped;
  return typeof found === "string" ? found.trim() : JSON.stringify(result);
}

const speech = () => services.get("speech");

export function transcribe(path: string, hints: Ork.SpeechHints): Promise<string> {
  return speech().hasEndpoint()
    ? speech().transcribe(path, hints)
    : viaServer("transcribe_audio", { path, ...hints });
}

export function dictate(options: Parameters<Ork.Speech["dictate"]>[0] & object): Promise<string> {
  return speech().hasEndpoint() ? speech().dictate(options) : viaServer("record_and_transcribe", options);
}

/** False if the text has no words to read. */
export async function say(text: string, voice?: string): Promise<boolean> {
  if (speech().hasEndpoint()) return await speech().say(text, voice);
  await viaServer("speak", { text, voice });
  return true;
}

/** For `voice.reply`. A reading that fails must not cost the answer. */
export async function readAloud(answer: string): Promise<void> {
  await say(answer).catch((error) => console.warn(`the answer was not read aloud: ${error.message}`));
}

export async function stopSpeaking(): Promise<void> {
  if (speech().hasEndpoint()) speech().stop();
  else await viaServer("stop_speaking", {});
}

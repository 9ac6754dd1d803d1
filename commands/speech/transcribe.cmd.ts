import { findFiles } from "../lib/files.ts";
import { parseRequest, showAnswer, startTurn } from "../lib/turns.ts";

const MEDIA = "**/*.{wav,mp3,m4a,aac,flac,ogg,oga,opus,webm,mp4,mpeg,mpga,mkv,mov}";
const HINTS: Record<string, "language" | "prompt"> = {
  "--lang": "language",
  "--language": "language",
  "--prompt": "prompt",
};
/** A longer transcription goes to a file. */
const MAX_SHOWN_CHARS = 8000;

let file = "";
/** The turn of `--then` also ends in `completed`. */
let isInTurn = false;

async function audioFolder(): Promise<string> {
  const { mounts } = await tools.listMounts();
  return mounts.some((mount) => mount.virtual_path === "/audio") ? "/audio" : "/workspace";
}

function parse(words: string[]): ({ path: string } & Ork.SpeechHints) | undefined {
  const hints: Ork.SpeechHints = {};
  const paths = [];
  for (let word = words.shift(); word !== undefined && word !== "--then"; word = words.shift()) {
    const hint = Object.hasOwn(HINTS, word) && HINTS[word];
    if (hint && words.length > 0) hints[hint] = words.shift();
    else paths.push(word);
  }
  const [path] = paths;
  return path && paths.length === 1 && !path.startsWith("--") ? { path, ...hints } : undefined;
}

defineAsyncCommand({
  name: "transcribe",
  description: "Turn an audio or video file into text",
  usage: "<file> [--lang fr] [--prompt WORDS] [--then INSTRUCTION] | --list",
  maxConcurrent: 1,
  async dispatch({ raw }, ctx) {
    const folder = await audioFolder();
    if (raw[0] === "--list")
      return ctx.continue(
        (await findFiles(folder, MEDIA)).join("\n") || `${folder} holds no audio or video file.`,
      );
    const request = parse([...raw]);
    if (!request)
      return ctx.fail("give one file, in quotes if it has a space; /help transcribe has the usage");
    file = request.path.startsWith("/") ? request.path : `${folder}/${request.path}`;
    isInTurn = false;
    services.get("script-host").runCrewAsync("_transcribe", { ...request, path: file });
  },
  async completed(result, ctx) {
    if (isInTurn) return showAnswer(result, ctx);
    // A background ticket reports its own failure.
    if (!result.success) return;
    const text = result.payload;
    if (!text) return ctx.continue(`No speech was heard in ${file}.`);
    const instruction = ctx.command.text.match(/\s--then\s+(.+)$/s)?.[1];
    if (instruction) {
      const turn = parseRequest(instruction);
      isInTurn = true;
      return startTurn(ctx, {
        ...turn,
        prompt: `${turn.prompt}\n\nThe transcription of ${file}:\n\n${text}`,
      });
    }
    if (text.length <= MAX_SHOWN_CHARS || !ctx.interactive) return ctx.continue(text);
    const { path } = await tools.fileWrite({
      path: `/output/transcripts/${file.split("/").pop()}.txt`,
      content: text,
    });
    return ctx.continue(`The transcription is long, so it is in ${path}.`);
  },
});

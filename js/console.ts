// What scripts show and ask: `console`, `ctx.log`, and a command's output and prompts.

import { call, callSync, notify } from "./bridge.ts";
import { messageOf } from "./errors.ts";

const MAX_SHOWN_DEPTH = 1000;

/** Text as it is, and anything else as JSON. */
export function asText(value: unknown): string {
  if (value instanceof Error) return `${value.name}: ${value.message}`;
  if (typeof value !== "object" || value === null) return String(value);
  const path: { given: unknown; shown: unknown }[] = [];
  function plain(this: unknown, _key: string, given: unknown) {
    if (typeof given === "bigint" || given instanceof Error) return asText(given);
    if (typeof given !== "object" || given === null) return given;
    while (path.length > 0 && path.at(-1)?.shown !== this) path.pop();
    if (path.some((outer) => outer.given === given)) return "[Circular]";
    if (path.length === MAX_SHOWN_DEPTH) return "[nested too deeply]";
    const shown = given instanceof Map || given instanceof Set ? [...given] : given;
    path.push({ given, shown });
    return shown;
  }
  try {
    return JSON.stringify(value, plain) ?? "undefined";
  } catch (error) {
    return `[an object that cannot be shown: ${messageOf(error)}]`;
  }
}

/** The `quiet` levels go only to the log file. */
function logger(...quiet: string[]): Ork.Log {
  const at =
    (level: string) =>
    (...parts: unknown[]) =>
      notify("console.log", { level, quiet: quiet.includes(level), text: parts.map(asText).join(" ") });
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

export const log = logger("debug");
const commandLog = logger("debug", "info");

/** In terminal cells. */
function width(text: string): number {
  const wide = text.match(
    /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60]|\p{Emoji_Presentation}/gu,
  );
  return [...text.replace(/[\p{Mn}\p{Cf}]/gu, "")].length + (wide?.length ?? 0);
}

export function table(
  rows: readonly object[],
  columns: readonly string[] = [...new Set(rows.flatMap(Object.keys))],
): string {
  if (rows.length === 0) return "(no rows)";
  const cell = (value: unknown) => (value == null ? "" : asText(value).replace(/[\r\n\t]+/g, " "));
  const cells = [columns, ...rows.map((row) => columns.map((column) => cell(Reflect.get(row, column))))];
  const widths = columns.map((_, at) =>
    cells.reduce((widest, row) => Math.max(widest, width(row[at] ?? "")), 0),
  );
  cells.splice(
    1,
    0,
    widths.map((cellWidth) => "-".repeat(cellWidth)),
  );
  const padded = (text: string, at: number) => text + " ".repeat((widths[at] ?? 0) - width(text));
  return cells.map((row) => row.map(padded).join("  ").trimEnd()).join("\n");
}

type Question =
  | (Ork.SelectPrompt & { detailed?: boolean })
  | { type?: "text" | "password" | "confirm"; message: string; default?: string | boolean };

const info = () => callSync<{ interactive: boolean; theme: Ork.Theme }>("console.info");

async function prompt(question: Question): Promise<unknown> {
  if (question.type === "select") return select(question);
  const answer = await call("console.prompt", { ...question, type: question.type ?? "text" });
  const given = answer ?? question.default ?? (question.type === "confirm" ? false : undefined);
  if (given === undefined)
    throw new Error(`nobody is there to answer "${question.message}", and it has no default`);
  return given;
}

async function select(question: Ork.SelectPrompt & { detailed?: boolean }): Promise<unknown> {
  const choices = question.choices.map((choice) => (typeof choice === "string" ? { value: choice } : choice));
  const preset = choices.findIndex((choice) =>
    question.default ? choice.value === question.default : choice.current,
  );
  const place = await call<number | null>("console.prompt", {
    type: "select",
    message: [question.title, question.message, question.description].filter(Boolean).join("\n"),
    choices: choices.map((choice) => [
      choice.label ?? choice.value,
      choice.description ?? choice.hint ?? null,
    ]),
    default: preset < 0 ? null : preset,
  });
  const value = choices[place ?? -1]?.value ?? question.default ?? null;
  if (!question.detailed || value === null) return value;
  const { label, values, value: current } = question.control ?? {};
  return {
    value,
    control: values && (await select({ type: "select", message: label, choices: values, default: current })),
  };
}

const write = (text: unknown) => notify("console.write", { text: asText(text) });

export function commandConsole(): Ork.CommandConsole {
  return {
    write,
    writeLine: (text = "") => write(`${asText(text)}\n`),
    writeBlock: ({ kind, text }) => notify(kind === "diff" ? "console.diff" : "console.markdown", { text }),
    clear: () => notify("console.clear"),
    table: (rows, columns) => write(`${table(rows, columns)}\n`),
    log: commandLog,
    prompt: prompt as Ork.CommandConsole["prompt"],
    progress({ label, total }) {
      let step = 0;
      const show = (to: number, note?: string, done = false) => {
        step = Math.max(0, Math.round(to));
        notify("console.progress", { label: note ? `${label}: ${note}` : label, step, total, done });
      };
      show(0);
      return { advance: (note) => show(step + 1, note), set: show, done: (note) => show(step, note, true) };
    },
    get interactive() {
      return info().interactive;
    },
    get theme() {
      return info().theme;
    },
    setTheme(name) {
      const isKnown = ["dark", "light", "none"].includes(name);
      if (isKnown) notify("console.theme", { name });
      return isKnown;
    },
  };
}

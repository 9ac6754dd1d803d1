// Writing the workflow's documents, and reading them back after a person has edited them.

/** A NUL would make the file binary, and an ESC would reach the terminal through `git log`. */
function flat(text: string): string {
  return text.replace(/[\s\p{Cc}]+/gu, " ").trim();
}

/** A model's text stays on its line, so it can forge no heading, row, box or comment. */
export function line(text: string): string {
  return flat(text).replace(/^(?=[#|`~<]|TDD:)/, "\\");
}

/** The text that `line` was given. */
export function unescaped(text: string): string {
  return text.replace(/^\\(?=[#|`~<]|TDD:)/, "");
}

/** Only one that begins a line, which a model's text never does. */
const COMMENT = /^[ \t]*<!--[\s\S]*?-->[ \t]*\n?/gm;

export function bullets(items: readonly string[]): string {
  return items.map((item) => `- ${line(item)}`).join("\n") || "None.";
}

export function table(columns: readonly string[], rows: readonly (readonly string[])[]): string {
  const cell = (text: string) => flat(text).replaceAll("|", "\\|");
  const row = (cells: readonly string[]) => `| ${cells.map(cell).join(" | ")} |`;
  return [row(columns), `|${"---|".repeat(columns.length)}`, ...rows.map(row)].join("\n");
}

export function document(...blocks: string[]): string {
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

export type Row = Record<string, string | undefined>;

/** The rows of the first table, keyed by their columns' names in lower case. */
export function rowsOf(text: string): Row[] {
  const cells = (row: string) =>
    row
      .trim()
      .replace(/^\||(?<!\\)\|$/g, "")
      .split(/(?<!\\)\|/)
      .map((cell) => cell.trim().replaceAll("\\|", "|"));
  const [head = [], , ...rows] = (
    text
      .replace(COMMENT, "")
      .match(/(^[ \t]*\|.*\n?)+/m)?.[0]
      .trim()
      .split("\n") ?? []
  ).map(cells);
  return rows.map((row) => Object.fromEntries(head.map((name, at) => [name.toLowerCase(), row[at]])));
}

/** A cell's comma-separated values. */
export function listOf(cell = ""): string[] {
  const values = cell.split(",").map((value) => value.replaceAll("`", "").trim());
  return values.filter((value) => !/^([-—–]|none)?$/i.test(value));
}

export interface Section {
  title: string;
  /** From its heading to the next one of that level or above. */
  text: string;
}

export function sectionsOf(text: string, level: number): Section[] {
  const heading = new RegExp(`^#{${level}} +(.*)`);
  const shown = text.replace(COMMENT, (comment) => comment.replaceAll("#", " "));
  const starts = [...shown.matchAll(new RegExp(`^#{1,${level}} `, "gm"))].map(({ index }) => index);
  return starts.flatMap((start, at) => {
    const part = text.slice(start, starts[at + 1]);
    const title = part.match(heading)?.[1]?.trim();
    return title ? [{ title, text: part }] : [];
  });
}

/** The `##` section of that name, numbered or not. Empty if there is none. */
export function section(text: string, name: string): string {
  const isNamed = ({ title }: Section) => title.replace(/^[\d.\s]+/, "").toLowerCase() === name.toLowerCase();
  return sectionsOf(text, 2).find(isNamed)?.text ?? "";
}

/** Adds to the end of a `##` section. */
export function appendTo(text: string, name: string, addition: string): string {
  const old = section(text, name);
  if (!old) return `${text.trimEnd()}\n\n## ${name}\n\n${addition}\n`;
  return text.replace(old, () => `${old.trimEnd()}\n\n${addition}\n\n`);
}

export function unique<T>(items: readonly T[]): T[] {
  return [...new Set(items)];
}

/** Local time, as `2030-01-31 14:05`. */
export function timestamp(now = new Date()): string {
  const local = new Date(now.getTime() - now.getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 16).replace("T", " ");
}

export function today(): string {
  return timestamp().slice(0, 10);
}

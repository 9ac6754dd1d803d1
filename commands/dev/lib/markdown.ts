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

/** Comments and fenced code. Only those that begin a line, which a model's text never does. */
const HIDDEN = /^[ \t]*(?:<!--[\s\S]*?-->|(`{3,}|~{3,})[^`\n]*\n[\s\S]*?^[ \t]*\1)[ \t]*\n?/gm;

/** A heading or a column's name, without the spaces and emphasis that a person may give it. */
function label(text: string): string {
  return flat(text).replace(/^(\*\*|__|`)(.+?)\1/, "$2");
}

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

const BAR = /(?<!\\)\|/;
const RULE = /^[\s|:]*-[\s|:-]*$/;

/** The lines of the first table. A blank line does not end it, or the rows below one would be lost. */
function tableIn(text: string): string[] {
  const lines = text.replace(HIDDEN, "").split("\n");
  const isRule = (at: number) => RULE.test(lines[at] ?? "") && BAR.test(lines[at] ?? "");
  const rows: string[] = [];
  for (const [at, row] of lines.entries()) {
    if (!row.trim() || isRule(at)) continue;
    const [isHead, follows] = [isRule(at + 1), rows.length > 0 && Boolean(lines[at - 1]?.trim())];
    const isRow = /^\s*\|/.test(row) || (BAR.test(row) && (isHead || follows));
    if (rows.length > 0 && (!isRow || (isHead && !follows))) break;
    if (isRow) rows.push(row);
  }
  return rows;
}

/** The rows of the first table, keyed by their columns' names in lower case. */
export function rowsOf(text: string): Row[] {
  const [head = [], ...rows] = tableIn(text).map((row) =>
    row
      .trim()
      .replace(/^\||(?<!\\)\|$/g, "")
      .split(BAR),
  );
  // A bar that was typed in the last cell is part of it.
  const cell = (row: string[], at: number) =>
    (at === head.length - 1 && at < row.length ? row.slice(at).join("|") : row[at])
      ?.trim()
      .replaceAll("\\|", "|");
  return rows.map((row) =>
    Object.fromEntries(head.map((name, at) => [label(name).toLowerCase(), cell(row, at)])),
  );
}

/** A cell's comma-separated values. */
export function listOf(cell = ""): string[] {
  const values = cell.split(/[,;]/).map((value) => value.replaceAll("`", "").trim());
  return values.filter((value) => !/^([-—–]|none)?$/i.test(value));
}

export interface Section {
  title: string;
  /** From its heading to the next one of that level or above. */
  text: string;
}

export function sectionsOf(text: string, level: number): Section[] {
  const shown = text.replace(HIDDEN, (hidden) => hidden.replaceAll("#", " "));
  const headings = [...shown.matchAll(/^ {0,3}(#+)[^\S\n]+(.*)/gm)].filter(
    ([, marks = ""]) => marks.length <= level,
  );
  return headings.flatMap(({ 1: marks = "", index }, at) => {
    const part = text.slice(index, headings[at + 1]?.index);
    const title = label(part.replace(/^ *#+|\n[\s\S]*/g, "")).replace(/ #+$/, "");
    return marks.length === level && title ? [{ title, text: part }] : [];
  });
}

/** The `###` sections whose titles fit. One at another level would be passed over, so it is refused. */
export function partsOf(text: string, fits: RegExp): Section[] {
  const at = (level: number) => sectionsOf(text, level).filter(({ title }) => fits.test(title));
  const [stray] = [2, 4].flatMap(at).filter(({ title }) => /^\w+ F?\d+\b/i.test(title));
  if (stray) throw new Error(`the heading "${stray.title}" must begin with ###`);
  return at(3);
}

/** The `##` section of that name, numbered or not. Empty if there is none. */
export function section(text: string, name: string): string {
  const isNamed = ({ title }: Section) =>
    title.replace(/^[\d.)\s]+|\s?:$/g, "").toLowerCase() === name.toLowerCase();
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

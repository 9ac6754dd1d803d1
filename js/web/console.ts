// The global `console`, as the Console standard has it.

import { asText, log, table } from "../console.ts";
import { native } from "../native.ts";

const CONVERSIONS: Record<string, (value: unknown) => unknown> = {
  d: (value) => (typeof value === "bigint" ? value : Number.parseInt(String(value), 10)),
  f: (value) => Number.parseFloat(String(value)),
  c: () => "",
};

/** Fills the `%s` and its kin in the first part, and joins the rest. */
function format([first, ...rest]: unknown[]): string {
  const fill = (found: string, kind: string) => {
    if (kind === "%") return "%";
    const convert = CONVERSIONS[kind === "i" ? "d" : kind] ?? asText;
    return rest.length > 0 ? String(convert(rest.shift())) : found;
  };
  const start = typeof first === "string" && rest.length > 0 ? first.replace(/%([sdifoOjc%])/g, fill) : first;
  return [start, ...rest].map(asText).join(" ");
}

let indent = "";
const counts = new Map<string, number>();
const starts = new Map<string, number>();

function at(level: keyof Ork.Log) {
  return (...parts: unknown[]) => {
    const text = parts.length > 0 ? format(parts) : "";
    log[level](indent ? text.replace(/^/gm, indent) : text);
  };
}

const [debug, info, warn, error] = [at("debug"), at("info"), at("warn"), at("error")];

function group(...parts: unknown[]): void {
  if (parts.length > 0) info(...parts);
  indent += "  ";
}

function timeLog(label = "default", ...parts: unknown[]): void {
  const start = starts.get(label);
  if (start === undefined) warn(`no timer is named ${label}`);
  else info("%s: %s ms", label, (native.now() - start).toFixed(1), ...parts);
}

export const console: typeof globalThis.console = {
  ...{ debug, info, warn, error, log: info, dirxml: info, group, groupCollapsed: group, timeLog },
  dir: (value) => info(value),
  clear() {
    indent = "";
  },
  groupEnd() {
    indent = indent.slice(2);
  },
  assert(holds, ...parts) {
    if (!holds) error(parts.length > 0 ? `Assertion failed: ${format(parts)}` : "Assertion failed");
  },
  trace(...parts) {
    const frames = String(new Error().stack).match(/\n +at .*file:\/.*/g) ?? [];
    info(`Trace${parts.length > 0 ? `: ${format(parts)}` : ""}${frames.join("")}`);
  },
  table(data, columns) {
    if (typeof data !== "object" || data === null) return info(data);
    const rows = Object.entries(data instanceof Map || data instanceof Set ? [...data] : data).map(
      ([index, row]) => ({ "(index)": index, ...(Object(row) === row ? row : { Values: row }) }),
    );
    info(table(rows, columns && ["(index)", ...columns]));
  },
  count(label = "default") {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    info(`${label}: ${counts.get(label)}`);
  },
  countReset: (label = "default") => void counts.delete(label),
  time: (label = "default") => void starts.set(label, starts.get(label) ?? native.now()),
  timeEnd(label = "default") {
    timeLog(label);
    starts.delete(label);
  },
};

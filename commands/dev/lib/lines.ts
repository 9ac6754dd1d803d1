// What the user typed after /dev-spec and /dev-batches, where free text follows the options.

import { KINDS, type Kind } from "./spec.ts";

export interface SpecInput {
  code: string;
  kind?: Kind;
  /** The command that shows the bug, or that is measured. */
  run?: string;
  /** Text, the path of a Markdown file, or `#12`. */
  request?: string;
}

export const SPEC_USAGE =
  'usage: /dev-spec <code> [bug|refactor|perf] [--run "command"] [text|file.md|#issue]';

export function parseSpecLine(text: string): SpecInput {
  const option = /(?:^|\s)--run(?:=|\s+)(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s"']\S*))/;
  const [, doubled, single, bare] = text.match(option) ?? [];
  const [, code, rest = ""] =
    text
      .replace(option, "")
      .trim()
      .match(/^(\S+)\s*([\s\S]*)/) ?? [];
  if (!code || code.startsWith("-") || /(^|\s)--run\b/.test(rest)) throw new Error(SPEC_USAGE);
  const kind = KINDS.find((each) => rest.split(/\s/)[0]?.toLowerCase() === each);
  const request = rest
    .slice(kind?.length ?? 0)
    .trim()
    .replace(/^"([^"]*)"$/, "$1");
  return { code, kind, run: doubled?.replace(/\\(["\\])/g, "$1") ?? single ?? bare, request };
}

export const DEPTHS = ["fast", "full", "resume"] as const;
export type Depth = (typeof DEPTHS)[number];

export interface BatchesInput {
  code?: string;
  batch?: string;
  pr?: boolean;
  close?: boolean;
  concurrency?: number;
  correction?: string;
  audit?: Depth;
  gateOnly?: boolean;
}

const BATCHES_USAGE = `usage: /dev-batches [code] [--pr] [--concurrency 1-4]
       /dev-batches <code> F<n> [--close [--pr]] [— correction: text]
       /dev-batches <code> F<n> --audit [fast|full|resume] [--gate-only]`;

const CORRECTION = /^(.*?)(?:^|\s)(?:[—–]|--?)?\s*correction:([\s\S]*)/i;

export function parseBatchesLine(text: string): BatchesInput {
  const [, head = text, correction] = text.match(CORRECTION) ?? [];
  const words = head
    .replace(/[—–]\s*$/, "")
    .split(/[\s=]+/)
    .filter(Boolean);
  const input: BatchesInput = { correction: correction?.trim() };
  const refuse = (why: string): never => {
    throw new Error(`${why}\n${BATCHES_USAGE}`);
  };
  for (let word = words.shift(); word; word = words.shift()) {
    const option = word.toLowerCase();
    if (option === "--pr") input.pr = true;
    else if (option === "--close") input.close = true;
    else if (option === "--gate-only") input.gateOnly = true;
    else if (option === "--concurrency") input.concurrency = Number(words.shift());
    else if (option === "--audit") {
      const depth = DEPTHS.find((each) => each === words[0]?.toLowerCase());
      if (depth) words.shift();
      input.audit = depth ?? "fast";
    } else if (word.startsWith("-")) refuse(`unknown option ${word}`);
    else if (!input.code) input.code = word;
    else if (!input.batch && /^f\d+$/.test(option)) input.batch = word.toUpperCase();
    else refuse(`unexpected argument ${word}`);
  }
  const { batch, audit, gateOnly, close, pr, concurrency } = input;
  if (![undefined, 1, 2, 3, 4].includes(concurrency)) refuse("--concurrency is 1, 2, 3 or 4");
  if (input.correction === "") refuse("the correction has no text");
  if (!batch && (audit || input.correction)) refuse("name the batch, as in F1");
  if (gateOnly && !audit) refuse("--gate-only goes with --audit");
  if (audit && (close || pr || input.correction)) refuse("--audit only audits");
  if (batch && pr && !close) refuse("with one batch, --pr goes with --close");
  return input;
}

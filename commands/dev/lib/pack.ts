// The repository pack, `.orkeon/repo.yaml`: where a project keeps things, and how it is built and tested.

import { quote } from "../../lib/shell.ts";
import { DESIGN_RULES } from "./design-rules.ts";
import { escaped, isPlainPath, isUnder, matches, tidy } from "./paths.ts";

export const PACK_FILE = ".orkeon/repo.yaml";

const COMMANDS = [
  "restore",
  "build",
  "build_test",
  "test",
  "test_class",
  "test_project",
  "test_integration",
  "cli",
] as const;
const MAX_STARS = 4;

export interface Pack {
  /** `layout.domain`, `application` and `infrastructure`. */
  sources: string[];
  tests: string[];
  testFiles: string[];
  shared: string[];
  buildOutputs: string[];
  work?: string;
  commands: { [Name in (typeof COMMANDS)[number]]?: string };
  /** How a test names an id, with `<id>` in its place. */
  tag: string;
  accessCost: { receivers: string[]; roots: string[] };
  contrib: { branch?: string; commit?: string; prTemplate?: string };
  designRules: Record<string, string>;
}

function fault(message: string): never {
  throw new Error(`${PACK_FILE}: ${message}`);
}

function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Keys that the workflow does not know are left to other tools. */
export function readPack(yaml: unknown): Pack {
  const valueAt = (key: string) =>
    key.split(".").reduce((at, name, depth, names) => {
      if (at == null || isMapping(at)) return at?.[name];
      return fault(`${names.slice(0, depth).join(".") || "the file"} must hold keys and values`);
    }, yaml);
  const asText = (key: string, value: unknown) =>
    typeof value === "string" ? value.trim() : fault(`${key} must be text; put it in quotes`);
  const text = (key: string) => asText(key, valueAt(key) ?? "") || undefined;
  const texts = (key: string) =>
    [valueAt(key) ?? []]
      .flat()
      .map((item) => asText(key, item))
      .filter(Boolean);
  const paths = (key: string) => texts(key).map((path) => checkedPath(key, path));
  const pack: Pack = {
    sources: ["domain", "application", "infrastructure"].flatMap((name) => paths(`layout.${name}`)),
    tests: paths("layout.tests"),
    testFiles: paths("layout.test_files"),
    shared: paths("layout.shared"),
    buildOutputs: paths("layout.build_outputs"),
    work: paths("layout.work")[0],
    commands: Object.fromEntries(COMMANDS.map((name) => [name, text(`commands.${name}`)])),
    tag: tagPattern(text("tests.rule_trait"), text("tests.trait_pattern")),
    accessCost: { receivers: texts("tools.access_cost.receivers"), roots: paths("tools.access_cost.roots") },
    contrib: {
      branch: text("contrib.branch"),
      commit: text("contrib.commit"),
      prTemplate: paths("contrib.pr_template")[0],
    },
    designRules: designRules(valueAt("design.rules")),
  };
  const clash = pack.tests.find((tests) => pack.sources.some((source) => isUnder(source, tests)));
  if (clash)
    fault(`layout.tests (${clash}) holds a source root; name tests beside the code in layout.test_files`);
  return pack;
}

function checkedPath(key: string, given: string): string {
  const path = tidy(given);
  if (given.startsWith("/") || (path !== "." && !isPlainPath(path.replaceAll("*", "x"))))
    fault(`${key} must be a plain path inside the checkout, not ${given}`);
  if (path.split(/\*+/).length > MAX_STARS + 1) fault(`${key}: ${given} has more than ${MAX_STARS} stars`);
  return path;
}

function tagPattern(trait?: string, pattern?: string): string {
  if (!pattern) return trait ? `[Trait("${trait}", "<id>")]` : "<id>";
  const count = (slot: string) => pattern.split(slot).length - 1;
  if (count("<id>") !== 1 || count("<name>") > 1 || pattern.length > 80 || /[\t\n']/.test(pattern))
    fault(
      "tests.trait_pattern must be one line of at most 80 characters, with <id> once, <name> at most once, " +
        "and no tab or single quote",
    );
  if (count("<name>") === 1 && !trait) fault("tests.trait_pattern has <name>, so it needs tests.rule_trait");
  return pattern.replace("<name>", () => trait ?? "");
}

function designRules(given: unknown): Record<string, string> {
  if (given == null) return DESIGN_RULES;
  if (isMapping(given) && Object.values(given).every((rule) => typeof rule === "string"))
    return given as Record<string, string>;
  return fault("design.rules must map each rule's id to its text");
}

/** What planning and running batches need beyond a pack that reads. */
export function requireRunnable(pack: Pack): void {
  if (!pack.commands.test) fault("commands.test is missing; give the command that runs the whole suite");
  if (pack.sources.length === 0) fault("layout.domain is missing; give the folder of the code");
  if (pack.tests.length + pack.testFiles.length === 0)
    fault("give layout.tests or layout.test_files, which say what a test file is");
}

export function isTestFile(pack: Pack, path: string): boolean {
  return (
    pack.tests.some((tests) => isUnder(path, tests)) || pack.testFiles.some((each) => matches(path, each))
  );
}

export function isInLayout(pack: Pack, path: string): boolean {
  const holds = (root: string) => isUnder(path, root) || matches(path, root);
  return isTestFile(pack, path) || [...pack.sources, ...pack.shared].some(holds);
}

export function tagFor(pack: Pack, id: string): string {
  return pack.tag.replace("<id>", id);
}

export function hasTag(pack: Pack, source: string, id: string): boolean {
  const around = pack.tag.split("<id>").map((part) => escaped(part).replace(/ +/g, " *"));
  return new RegExp(around.join(`(?<![A-Za-z])${escaped(id)}(?!\\d)`)).test(source);
}

/** The narrowest command that runs a test file. A slot's name says which part of the path fills it. */
export function narrowCommand({ commands, tests }: Pack, file: string): string {
  const integration = /integration/i.test(file) ? commands.test_integration : undefined;
  const template = integration ?? commands.test_class ?? commands.test_project;
  if (!template) return commands.test ?? "";
  const root = tests.find((each) => isUnder(file, each));
  const folders = file.split("/").slice(0, -1);
  const filling = (slot: string) => {
    if (/project/i.test(slot) && root) return folders.slice(0, root.split("/").length + 1).join("/");
    if (/project|dir|folder|package/i.test(slot)) return folders.join("/") || ".";
    return /file|path/i.test(slot) ? file : file.replace(/^.*\/|\.[^./]*$/g, "");
  };
  return template.replace(/([\w./-]*)<([\w-]+)>/g, (_, before: string, slot: string) => {
    const value = filling(slot);
    return (
      before + quote(before.endsWith("/") && value.startsWith(before) ? value.slice(before.length) : value)
    );
  });
}

// Checks a suite before anything is paid for. A mistyped `check` would pass every run, so no key is ignored.

import { checksOf, messageOf, misuse } from "../errors.ts";
import { describeModel } from "../llm/config.ts";
import { milliseconds } from "../time.ts";

const SUITE_KEYS = ["crew", "cases", "runs", "profiles", "models", "judgeProfile", "timeout"];
const CASE_KEYS = ["name", "inputs", "variables", "prompt", "before"];

function checkPart(what: string, part: Ork.EvalChecks, ownKeys: string[]): void {
  const keys = [...ownKeys, "check", "judge"];
  const unknown = Object.keys(part).find((key) => !keys.includes(key));
  if (unknown) throw misuse(`${what} has no "${unknown}"; its keys are ${keys.join(", ")}`);
  const check = checksOf(what);
  if (part.check !== undefined) check.callback("check", part.check);
  for (const statement of statementsOf(part)) check.text("judge", statement);
}

function checkNames(key: string, names: readonly string[]): void {
  const check = checksOf("suite");
  for (const [place, name] of check.list(key, names).entries()) {
    check.need(key, name, typeof name === "string" && name.trim() !== "", "a name for each");
    if (names.indexOf(name) < place) throw misuse(`suite.${key} has "${name}" twice`);
  }
}

function checkCase(each: Ork.EvalCase): void {
  const what = `case "${each.name}"`;
  const check = checksOf(what);
  checkPart(what, each, CASE_KEYS);
  if (each.before !== undefined) check.callback("before", each.before);
  if (each.variables !== undefined) check.object("variables", each.variables);
  if (each.prompt === undefined) return;
  check.text("prompt", each.prompt);
  if (each.inputs !== undefined || each.variables)
    throw misuse(`${what} has a prompt, so no crew takes its inputs`);
}

export function statementsOf({ judge = [] }: Ork.EvalChecks): string[] {
  return [judge].flat();
}

export function checkSuite(suite: Ork.Suite): Ork.Suite {
  const check = checksOf("suite");
  if (typeof suite !== "object" || suite === null)
    throw misuse("there is no suite; write `export default defineSuite({ crew, cases })`");
  checkPart("suite", suite, SUITE_KEYS);
  const { crew, cases, runs = 1, profiles = [], models = [], judgeProfile, timeout = 0 } = suite;
  if (crew !== undefined) check.text("crew", crew);
  if (check.list("cases", cases).length === 0) throw misuse("the suite has no cases");
  checkNames(
    "cases",
    cases.map((each) => check.object("cases", each).name),
  );
  cases.forEach(checkCase);
  check.count("runs", runs);
  checkNames("profiles", profiles);
  checkNames("models", models);
  milliseconds(timeout);
  try {
    for (const profile of [...profiles, judgeProfile]) describeModel(profile);
  } catch (error) {
    throw misuse(messageOf(error));
  }
  return suite;
}

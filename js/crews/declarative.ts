// The declarative route: a crew's tasks, in the order of their dependencies.

import { log } from "../console.ts";
import { isCancellation, messageOf, misuse } from "../errors.ts";
import { LlmClient } from "../llm/client.ts";
import type { Crew } from "./crew.ts";
import { type Answers, decide, fits } from "./decisions.ts";
import { currentFrame, enter, type Frame, readBudget } from "./frame.ts";
import { learn, recallFor } from "./memory.ts";
import { deliver } from "./perform.ts";
import { processes } from "./processes.ts";
import type { Task } from "./task.ts";

export interface DeclarativeOptions {
  variables: Record<string, string>;
  skipsDecisions: boolean;
}

/** One task's turn. */
export interface Job {
  crew: Crew;
  task: Task;
  frame: Frame;
  /** The task, with the outputs that it may read. */
  prompt: string;
  fill(text: string): string;
}

type Outcome = { output: string; answers?: Answers } | { failed: string } | "skipped";

function dependencies(task: Task, all: Task[]): Task[] {
  const { contexts, when, decision } = task.spec;
  const names = [when?.task, ...(decision?.state ?? [])];
  return [
    ...new Set([...contexts, ...(when || decision ? all.filter((each) => names.includes(each.name)) : [])]),
  ];
}

/** As declared, but each after those that it needs. */
function ordered(tasks: Task[]): Task[] {
  const done = new Set<Task>();
  const visit = (task: Task, path: Task[]) => {
    if (path.includes(task))
      throw misuse(`tasks wait for each other: ${[...path, task].map((each) => each.name).join(" > ")}`);
    if (done.has(task)) return;
    for (const needed of dependencies(task, tasks)) visit(needed, [...path, task]);
    done.add(task);
  };
  for (const task of tasks) visit(task, []);
  return [...done];
}

function warnOfDropped({ agents, spec }: Crew): void {
  const dropped = {
    "agent bodies": agents.some((agent) => agent.spec.body),
    "agent state": agents.some((agent) => agent.spec.state),
    onError: agents.some((agent) => agent.spec.onError),
    "crew hooks": spec.onStart ?? spec.onComplete ?? spec.onError,
  };
  const names = Object.entries(dropped).flatMap(([name, isThere]) => (isThere ? [name] : []));
  if (names.length > 0)
    log.warn(`a declarative crew runs its tasks, so these are not used: ${names.join(", ")}`);
}

export async function runDeclarative(
  crew: Crew,
  { variables, skipsDecisions }: DeclarativeOptions,
): Promise<string> {
  const { name, permissions, budget, process, goal, plans, remembers, verbose } = crew.spec;
  const [tasks, outcomes, outputs] = [
    ordered(crew.spec.tasks),
    new Map<Task, Promise<Outcome>>(),
    new Map<Task, string>(),
  ];
  const fill = (text: string) =>
    text.replace(/\{(\w+)\}/g, (whole, key: string) =>
      Object.hasOwn(variables, key) ? String(variables[key]) : whole,
    );
  const read = (sources: Iterable<Task>) =>
    [...sources].flatMap((each) =>
      outputs.has(each) ? [`The output of "${each.name}":\n${outputs.get(each)}`] : [],
    );
  warnOfDropped(crew);

  const isWanted = async ({ spec: { when } }: Task): Promise<boolean> => {
    const decided = when && (await outcomes.get(tasks.find((each) => each.name === when.task) as Task));
    if (!when || typeof decided !== "object" || !("answers" in decided) || !decided.answers) return !when;
    const { answers } = decided;
    if (when.clauses !== "otherwise") return fits(when.clauses, answers);
    return !tasks.some(
      ({ spec: { when: other } }) =>
        other?.task === when.task && other.clauses !== "otherwise" && fits(other.clauses, answers),
    );
  };

  const run = async (task: Task, frame: Frame, preamble: string[]): Promise<Outcome> => {
    const needed = dependencies(task, tasks);
    const before = await Promise.all(needed.map((each) => outcomes.get(each)));
    if (before.some((outcome) => typeof outcome === "object" && "failed" in outcome))
      return { failed: `${task.name} was skipped, as a task that it needs failed` };
    // A task that joins branches runs if any of them did.
    if (!(await isWanted(task)) || (before.length > 0 && before.every((outcome) => outcome === "skipped")))
      return "skipped";
    if (verbose) log.info(`Task ${task.name}`);
    try {
      const { decision } = task.spec;
      const answers =
        decision &&
        (await decide(
          task.name,
          decision,
          [fill(task.description), ...read(needed)].join("\n\n"),
          skipsDecisions,
        ));
      if (answers) return { output: JSON.stringify(answers), answers };
      const expected = task.expectedOutput && `Expected output: ${fill(task.expectedOutput)}`;
      const prompt = [
        ...preamble,
        ...(remembers ? await recallFor(crew.memory, fill(task.description)) : []),
        ...read(remembers ? outputs.keys() : needed),
        fill(task.description),
        expected,
      ]
        .filter(Boolean)
        .join("\n\n");
      const job = { crew, task, frame, prompt, fill };
      const output = await deliver(job, await processes[process](job));
      outputs.set(task, output);
      return { output };
    } catch (error) {
      if (isCancellation(error)) throw error;
      return { failed: `the task ${task.name} failed: ${messageOf(error)}` };
    }
  };

  return await enter(
    { kind: "crew", name, permissions, process },
    { outer: currentFrame(), limits: readBudget(budget, "declarative", true) },
    async (frame) => {
      const preamble = goal ? [`The crew's goal: ${fill(goal)}`] : [];
      const request = `Write a short plan for these tasks.\n${tasks.map((task) => `- ${task.name}: ${fill(task.description)}`).join("\n")}`;
      if (plans) preamble.push(`The crew's plan:\n${await new LlmClient({ name }).complete(request)}`);
      for (const task of tasks) {
        const outcome = run(task, frame, preamble);
        outcomes.set(task, outcome);
        if (process !== "parallel" && !task.spec.overlaps) await outcome;
      }
      const ended = (await Promise.all(outcomes.values())).filter((outcome) => outcome !== "skipped");
      if (remembers)
        await learn(
          crew.memory,
          [...outputs].map(([task, output]) => [fill(task.description), output]),
        );
      const failures = ended.flatMap((outcome) => ("failed" in outcome ? [outcome.failed] : []));
      if (failures.length > 0) throw new Error(failures.join("; "));
      const done = ended.filter((outcome) => "output" in outcome);
      return (done.findLast((outcome) => !outcome.answers) ?? done.at(-1))?.output ?? "";
    },
  );
}

// `taskBuilder()`. Tasks run only in a declarative crew.

import { checksOf, misuse } from "../errors.ts";
import type { Choices } from "../llm/config.ts";
import { crypto } from "../web/crypto.ts";
import { Agent, FORMATS, formatNamed } from "./agent.ts";
import { BuiltTool } from "./tool.ts";

const check = checksOf("taskBuilder()");

interface TaskSpec {
  name?: string;
  description?: string;
  expectedOutput?: string;
  agent?: Agent;
  contexts: Task[];
  overlaps?: boolean;
  deliverable?: Ork.Deliverable;
  decision?: Ork.Decision;
  when?: { task: string; clauses: Ork.Clauses | "otherwise" };
  tools: (string | BuiltTool)[];
  retry?: Parameters<Ork.TaskBuilder["retry"]>[0];
  asksHuman?: boolean;
  choices: Choices;
}

let unnamed = 0;

export class Task implements Ork.Task {
  readonly id = crypto.randomUUID();
  readonly name: string;
  readonly description: string;
  readonly expectedOutput: string;

  constructor(readonly spec: TaskSpec) {
    this.name = spec.name ?? `task-${++unnamed}`;
    this.description = spec.decision
      ? (spec.description ?? "")
      : check.given("description", spec.description);
    this.expectedOutput = spec.expectedOutput ?? "";
  }
}

export class TaskBuilder implements Ork.TaskBuilder {
  #spec: TaskSpec = { contexts: [], tools: [], choices: {} };

  #set(change: Partial<TaskSpec>): this {
    this.#spec = { ...this.#spec, ...change };
    return this;
  }

  #choose(change: Choices): this {
    return this.#set({ choices: { ...this.#spec.choices, ...change } });
  }

  name = (name: string) => this.#set({ name: check.text("name", name) });
  description = (text: string) => this.#set({ description: check.text("description", text) });
  expectedOutput = (text: string) => this.#set({ expectedOutput: check.text("expectedOutput", text) });
  agent = (agent: Ork.Agent) =>
    this.#set({ agent: check.need("agent", agent, agent instanceof Agent, "a built agent") as Agent });
  withContext = (task: Ork.Task) => this.withContexts([task]);
  asyncExecution = (overlaps = true) => this.#set({ overlaps });
  humanInput = (asksHuman = true) => this.#set({ asksHuman });
  withProfile = (name: string) => this.#choose({ profile: check.text("withProfile", name) });

  /** As in Orkeon, this only documents. `deliverable` enforces a schema. */
  expect(schema: object) {
    check.object("expect", schema);
    return this;
  }

  withContexts(tasks: readonly Ork.Task[]) {
    const added = check
      .list("withContexts", tasks)
      .map((task) => check.need("withContext", task, task instanceof Task, "a built task"));
    return this.#set({ contexts: [...this.#spec.contexts, ...(added as Task[])] });
  }

  deliverable(deliverable: Ork.Deliverable) {
    const { path, source = "final_message", format = "text" } = check.object("deliverable", deliverable);
    check.oneOf("deliverable source", source, ["final_message", "structured_output", "tool_call", "none"]);
    check.oneOf("deliverable format", format, ["markdown", "json", "text"]);
    check.text("deliverable path", path);
    return this.#set({ deliverable });
  }

  decision(decision: Ork.Decision) {
    const questions = Object.values(
      check.object("decision questions", check.object("decision", decision).questions),
    );
    const fits =
      questions.length > 0 && questions.every((question) => "choice" in question || "score" in question);
    return this.#set({
      decision: check.need("decision", decision, fits, "questions that each have a choice or a score"),
    });
  }

  when(task: string, clauses: Ork.Clauses | "otherwise") {
    if (this.#spec.when) throw misuse("taskBuilder().when can be called only once for a task");
    check.need(
      "when",
      clauses,
      clauses === "otherwise" || clauses instanceof Object,
      'clauses, or "otherwise"',
    );
    return this.#set({ when: { task: check.text("when", task), clauses } });
  }

  tools(tools: string | Ork.AnyTool | readonly (string | Ork.AnyTool)[]) {
    const fits = (tool: unknown) => typeof tool === "string" || tool instanceof BuiltTool;
    const added = [tools]
      .flat()
      .map((tool) => check.need("tools", tool, fits(tool), "tool names or built tools"));
    return this.#set({ tools: [...this.#spec.tools, ...(added as (string | BuiltTool)[])] });
  }

  retry(retry: Parameters<Ork.TaskBuilder["retry"]>[0]) {
    check.count("retry attempts", check.object("retry", retry).attempts);
    return this.#set({ retry });
  }

  withResponseFormat(format: string) {
    return this.#choose({
      responseFormat: formatNamed(
        check.oneOf("withResponseFormat", format, FORMATS),
        this.#spec.choices.responseFormat,
      ),
    });
  }

  withResponseSchema(name: string, schema: object, strict = true) {
    return this.#choose({
      responseFormat: { name, schema: check.object("withResponseSchema", schema), strict },
    });
  }

  build(): Task {
    if (this.#spec.decision && this.#spec.agent)
      throw misuse("taskBuilder().build: a decision task has no agent");
    return new Task(this.#spec);
  }
}

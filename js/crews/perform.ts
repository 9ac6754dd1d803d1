// One agent does one task of a declarative crew, and its deliverable is written.

import { callSync } from "../bridge.ts";
import { log } from "../console.ts";
import { isCancellation } from "../errors.ts";
import { LlmClient } from "../llm/client.ts";
import { sleep } from "../time.ts";
import { tools } from "../tools.ts";
import type { Agent } from "./agent.ts";
import { refuseRecursion } from "./attempts.ts";
import { mountsText } from "./context.ts";
import type { Job } from "./declarative.ts";
import { enter, type Frame } from "./frame.ts";
import { type BuiltTool, delegatingTool } from "./tool.ts";

function coworkerTools(job: Job, frame: Frame): BuiltTool[] {
  const others = job.crew.agents.filter((each) => !frame.agents.includes(each));
  const coworker = {
    enum: others.map((each) => each.name),
    description: others.map((each) => `${each.name}: ${each.role}`).join("; "),
  };
  const hand = (name: string, prompt: string) => consult({ ...job, frame }, job.crew.member(name), prompt);
  const about = (name: string, description: string) => ({ name, description, access: "read" as const });
  if (others.length === 0) return [];
  return [
    delegatingTool(
      about("delegate_work_to_coworker", "Gives a task, with all that it needs, to a coworker."),
      { coworker, task: {} },
      (input) => hand(input.coworker, input.task),
    ),
    delegatingTool(
      about("ask_question_to_coworker", "Asks a coworker a question."),
      { coworker, question: {} },
      (input) => hand(input.coworker, input.question),
    ),
  ];
}

/** Runs `work` as the agent, with its model. */
export function asAgent<T>(
  job: Job,
  agent: Agent,
  work: (llm: Ork.Llm, frame: Frame) => Promise<T>,
): Promise<T> {
  const { workingRoot, maxSeconds, choices, maxRpm } = agent.spec;
  refuseRecursion(agent, job.frame);
  const entering = { outer: job.frame, agent, timeout: maxSeconds && maxSeconds * 1000 };
  const paces = [
    [agent.id, maxRpm],
    [job.crew.name, job.crew.spec.maxRpm],
  ].filter(([, limit]) => limit);
  return enter(
    { kind: "agent", name: agent.name, workingRoot, paces, taskId: job.task.id },
    entering,
    (frame) => work(new LlmClient({ name: agent.name, choices }), frame),
  );
}

/** `forTask` adds the task's own tools and model options. */
export function consult(job: Job, agent: Agent, prompt: string, forTask = false): Promise<string> {
  const { delegates, maxIterations, announcesMounts, verbose } = agent.spec;
  const { profile, responseFormat } = forTask ? job.task.spec.choices : {};
  return asAgent(job, agent, async (llm, frame) => {
    const { output, exhausted, stalled } = await llm.act(prompt, {
      system: [job.fill(agent.persona), announcesMounts && mountsText()].filter(Boolean).join("\n\n"),
      tools: [
        ...agent.spec.tools,
        ...(forTask ? job.task.spec.tools : []),
        ...(delegates ? coworkerTools(job, frame) : []),
      ],
      ...{ maxIterations, responseFormat, llm: { profile }, quiet: true },
    });
    if (exhausted || stalled) throw new Error(`${agent.name} gave no answer: ${output}`);
    if (verbose) log.info(`${agent.name}: ${output}`);
    return output;
  });
}

export async function perform(job: Job, agent: Agent, feedback = ""): Promise<string> {
  const { retry, asksHuman, deliverable } = job.task.spec;
  const writes =
    deliverable?.source === "tool_call"
      ? `Write the result to ${job.fill(deliverable.path)} with a tool.`
      : "";
  for (let attempt = 1; ; attempt++) {
    try {
      const output = await consult(
        job,
        agent,
        [job.prompt, writes, feedback].filter(Boolean).join("\n\n"),
        true,
      );
      const question = {
        prompt: `${output}\n\nWhat should change? An empty answer accepts it.`,
        default_value: "",
      };
      const wish = asksHuman ? (await tools.humanInput(question)).response : "";
      return wish
        ? await perform(job, agent, `Your last answer:\n${output}\n\nThe user asks for this change: ${wish}`)
        : output;
    } catch (error) {
      if (isCancellation(error) || attempt >= (retry?.attempts ?? 1)) throw error;
      await sleep((retry?.backoffMs ?? 0) * (retry?.backoff === "exponential" ? 2 ** (attempt - 1) : 1));
    }
  }
}

async function schemaOf({ schema, schemaInline, schemaPath }: Ork.Deliverable): Promise<object> {
  const given =
    schema ?? schemaInline ?? (schemaPath ? (await tools.fileRead({ path: schemaPath })).content : {});
  return typeof given === "string" ? JSON.parse(given) : given;
}

/** Returns the task's output, which is JSON if the deliverable is structured. */
export async function deliver({ task, fill }: Job, output: string): Promise<string> {
  const deliverable = task.spec.deliverable;
  if (!deliverable || deliverable.source === "none") return output;
  const path = fill(deliverable.path);
  if (deliverable.source === "tool_call") return tools.fileRead({ path, limit: 1 }).then(() => output);
  const fenced = output.trim().match(/^```\w*\n((?:(?!\n```)[\s\S])*)\n```$/)?.[1];
  let content = deliverable.sanitize === false ? output : (fenced ?? output);
  if (deliverable.source === "structured_output" || deliverable.format === "json") {
    const options = { draft: content, llm: { profile: task.spec.choices.profile } };
    const llm = new LlmClient({ name: task.name, choices: task.spec.agent?.spec.choices });
    content = JSON.stringify(
      await llm.extract(`Give this as JSON:\n\n${content}`, await schemaOf(deliverable), options),
      null,
      2,
    );
  }
  // Outside the file that it came from a mask is refused, and a report is worth more than its masks.
  await tools.fileWrite({ path, content }).catch((error) => {
    if (!String(error).includes("stands for a hidden value")) throw error;
    return tools.fileWrite({ path, content: callSync<string>("runtime.redact", { text: content }) });
  });
  return deliverable.source === "structured_output" ? content : output;
}

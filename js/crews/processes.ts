// The six processes. Each says who does a task; declarative.ts says when.

import { isCancellation, misuse } from "../errors.ts";
import { LlmClient } from "../llm/client.ts";
import type { Agent } from "./agent.ts";
import type { Job } from "./declarative.ts";
import { asAgent, perform } from "./perform.ts";

const MAX_ROUNDS = 3;

function workers({ crew }: Job): [Agent, ...Agent[]] {
  const [first, ...rest] = crew.agents.filter((agent) => agent !== crew.spec.manager);
  if (!first) throw misuse(`the crew ${crew.name} has no agent to do its tasks`);
  return [first, ...rest];
}

/** Asks an agent's model, or the default one, with no tools. */
function ask(job: Job, agent: Agent | undefined, prompt: string): Promise<string> {
  if (!agent) return new LlmClient({ name: job.crew.name }).complete(prompt);
  return asAgent(job, agent, (llm) =>
    llm.complete(prompt, { system: job.fill(agent.persona), responseFormat: "text" }),
  );
}

function asDeclared(job: Job): Promise<string> {
  const team = workers(job);
  const unassigned = job.crew.spec.tasks.filter(({ spec }) => !spec.agent && !spec.decision);
  return perform(job, job.task.spec.agent ?? team[unassigned.indexOf(job.task) % team.length] ?? team[0]);
}

/** The agent that the manager names first. */
async function assign(job: Job): Promise<Agent> {
  const team = workers(job);
  const roster = team.map((agent) => `- ${agent.name}: ${agent.role}. ${agent.spec.goal}`).join("\n");
  const reply = (
    await ask(
      job,
      job.crew.spec.manager,
      `Who should do this task? Answer with the name alone.\n\n${job.fill(job.task.description)}\n\n${roster}`,
    )
  ).toLowerCase();
  const place = (agent: Agent) => reply.indexOf(agent.name.toLowerCase());
  return (
    team
      .filter((agent) => place(agent) >= 0)
      .sort((a, b) => place(a) - place(b) || b.name.length - a.name.length)[0] ?? team[0]
  );
}

async function hierarchical(job: Job): Promise<string> {
  const agent = await assign(job);
  let feedback = "";
  for (let round = 1; ; round++) {
    const output = await perform(job, agent, feedback);
    const request = `Review this answer. Reply APPROVED, or REJECTED and what must change.\n\nThe task:\n${job.prompt}\n\nThe answer:\n${output}`;
    const review = await ask(job, job.crew.spec.manager, request);
    if (!/^\W*(reject|not approved)/i.test(review)) return output;
    if (round === MAX_ROUNDS) throw new Error(`the manager rejected ${MAX_ROUNDS} answers: ${review}`);
    feedback = `Your last answer:\n${output}\n\nYour manager's review:\n${review}`;
  }
}

async function consensual(job: Job): Promise<string> {
  const team = workers(job);
  let feedback = "";
  for (let round = 1; ; round++) {
    const answers = await Promise.all(team.map((agent) => perform(job, agent, feedback)));
    const listed = (places: number[]) =>
      places.map((place, at) => `Answer ${at + 1}:\n${answers[place]}`).join("\n\n");
    const vote = async (voter: Agent | undefined, places: number[]) => {
      const reply = await ask(
        job,
        voter,
        `Which answer is best? Reply with its number alone.\n\nThe task:\n${job.prompt}\n\n${listed(places)}`,
      );
      return places[Number(reply.match(/\d+/)?.[0]) - 1];
    };
    const all = [...team.keys()];
    if (new Set(answers).size === 1) return answers[0] ?? "";
    const votes = await Promise.all(
      team.map((voter, own) =>
        vote(
          voter,
          all.filter((place) => place !== own),
        ),
      ),
    );
    const counts = all.map((place) => votes.filter((voted) => voted === place).length);
    const leaders = all.filter((place) => counts[place] === Math.max(...counts));
    if (Math.max(...counts) * 2 > team.length || round === MAX_ROUNDS) {
      const { manager } = job.crew.spec;
      return (
        answers[
          (leaders.length > 1 && manager ? await vote(manager, leaders) : undefined) ?? leaders[0] ?? 0
        ] ?? ""
      );
    }
    feedback = `There was no majority for any of these. Answer again.\n\n${listed(all)}`;
  }
}

async function autonomous(job: Job): Promise<string> {
  const agent = await assign(job);
  try {
    return await perform(job, agent);
  } catch (error) {
    const peer = workers(job).find((other) => other !== agent);
    if (!peer || isCancellation(error)) throw error;
    return await perform(job, peer);
  }
}

export const processes: Record<Ork.Process, (job: Job) => Promise<string>> = {
  sequential: asDeclared,
  parallel: asDeclared,
  graph: asDeclared,
  hierarchical,
  consensual,
  autonomous,
};

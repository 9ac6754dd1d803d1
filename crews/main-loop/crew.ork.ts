// One turn of the coding assistant.

import { compact } from "../../commands/lib/compaction.ts";
import { speakIfWanted, type TurnInput } from "../../commands/lib/turns.ts";
import { gather, withAttachments } from "./context.ts";
import { guardMemory, toolbox } from "./toolbox.ts";

const input = (inputs ?? {}) as Partial<TurnInput>;

async function turn(_: unknown, { llm }: Ork.AgentContext): Promise<string> {
  if (!input.prompt) throw new Error('main-loop needs the input "prompt"');
  const permissionMode = services.get("permissions").mode(input.permissionMode);
  const [project, prompt] = await Promise.all([gather(permissionMode), withAttachments(input.prompt)]);
  const compacts = services.get("config").get("compaction.trigger")?.toLowerCase() !== "off";
  const makeRoom = async () => {
    const { before, after } = await compact(llm, { automatic: true });
    console.log(`Compacted the history from about ${before} to ${after} tokens.`);
  };
  const answer = await llm.act(prompt, {
    session: true,
    permissionMode,
    system: project.system,
    context: project.context,
    tools: input.answersOnly ? [] : await toolbox(llm, project, permissionMode, input.extraTools),
    maxIterations: 0,
    llm: { profile: input.llmProfile },
    onToolCall: project.sharesMemory ? guardMemory : undefined,
    onContextFull: compacts ? makeRoom : undefined,
  });
  if (answer.stalled) throw new Error(answer.output);
  if (answer.budgetExhausted) console.warn("the turn stopped on its token budget");
  if (!answer.output.trim()) throw new Error("the model gave an empty answer, twice");
  await speakIfWanted(answer.output);
  return answer.output;
}

const assistant = agentBuilder()
  .name("assistant")
  .role("Coding assistant")
  .goal("Do what the user asks in their project")
  .cache({ systemPrompt: true, tools: true, messages: true })
  .body(turn)
  .onError(({ code, message }) =>
    code === "decision_blocked" ? ErrorAction.fallback(message) : ErrorAction.fail(),
  )
  .build();

export const crew = crewBuilder()
  .name("main-loop")
  .withAgent(assistant)
  .budget({ toolCalls: 200, contextTokens: 700_000, wallTime: "30m" })
  .build();

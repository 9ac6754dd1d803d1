// Starting a turn of the assistant, and showing how it ended.

export interface TurnInput {
  prompt: string;
  permissionMode?: Ork.Mode;
  /** The model gets no tools. */
  answersOnly?: boolean;
  llmProfile?: string;
  /** More tools, by name. */
  extraTools?: string[] | string;
}

/** `plan: …` chooses the mode for one request. */
export function parseRequest(text: string): TurnInput {
  const [prefix = "", mode] = text.match(/^(plan|dontAsk|default|acceptEdits):\s*/) ?? [];
  return { prompt: text.slice(prefix.length), permissionMode: mode as Ork.Mode | undefined };
}

export function startTurn(ctx: Ork.CommandContext, input: TurnInput): Ork.CommandResult | undefined {
  try {
    ctx.services.get("script-host").runCrewAsync("main-loop", input, { exclusive: true, foreground: true });
  } catch (refusal) {
    return ctx.fail(String(refusal));
  }
}

export function showAnswer(result: Ork.TicketResult, ctx: Ork.CommandContext): Ork.CommandResult | undefined {
  if (result.cancelled) return void console.log("Cancelled.");
  if (!result.success) return ctx.fail(result.error ?? "the turn failed");
  if (!result.streamed) ctx.writeBlock({ kind: "markdown", text: result.payload });
}

export async function speakIfWanted(answer: string): Promise<void> {
  if (services.get("config").get("voice.reply") === "on")
    await (await import("./speech.ts")).readAloud(answer);
}

export function lastAnswer(): string | undefined {
  return services
    .get("session")
    .messages()
    .findLast(({ role, content }) => role === "assistant" && content)?.content;
}

/** The places of the requests that the user typed. */
export function turnStarts(messages: Ork.SavedMessage[]): number[] {
  return [...messages.entries()]
    .filter(([, { role, aside }]) => role === "user" && !aside)
    .map(([place]) => place);
}

/** Adds text to the conversation that the model need not answer. */
export async function addNote(note: string): Promise<void> {
  await tools.sessionStore({ operation: "append_note", note });
}

/** Switches an on-or-off key of the session, and says how it now stands. */
export function toggle(key: string, wanted?: string | null): boolean {
  const session = services.get("session");
  const isOn = wanted ? wanted === "on" : session.state(key) === null;
  session.setState(key, isOn ? "on" : null);
  return isOn;
}

/** The profile for side work: under `/route on`, the least of the ladder that suits the text. */
export async function routed(text: string): Promise<Ork.CallOptions> {
  const session = services.get("session");
  const ladder = ["small", "large"].filter((name) => services.get("llm").profiles.includes(name));
  if (!session.state("route") || ladder.length < 2) return {};
  const { profile } = await services.get("pick").pick(text.slice(0, 8000), { profile: { ladder } });
  session.setState("route_why", `${profile?.value}: ${profile?.reason}`);
  return profile?.picked ? { llm: { profile: profile.value } } : {};
}

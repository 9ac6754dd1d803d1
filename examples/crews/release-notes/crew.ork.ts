// A graph that redrafts until the text is short enough.

const { changes, maxWords = 50 } = inputs as { changes: string; maxWords?: number };

async function write(_input: unknown, { llm }: Ork.AgentContext): Promise<string> {
  const next = (text: string) => (text.split(/\s+/).length > maxWords ? "shorten" : END);
  const graph = stateGraph<string>({
    nodes: {
      draft: (text) => llm.complete(`Write release notes for users:\n${text}`),
      shorten: (text) => llm.complete(`Shorten to ${maxWords} words:\n${text}`),
    },
    edges: { [START]: "draft", draft: next, shorten: next },
    graphConfig: { maxStateVisits: 3 },
  });
  return await graph.run(changes);
}

const writer = agentBuilder().name("writer").role("Writer").goal("Write release notes").body(write).build();

export const crew = crewBuilder().name("release-notes").withAgent(writer).build();

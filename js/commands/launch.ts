// Starting crews, agents and other commands, and following their tickets.

import { call, callSync } from "../bridge.ts";

/** Orkeon throws a refused launch as a plain string, and scripts test for that. */
function launch(method: string, args: unknown): string {
  const answer = callSync<{ ticket: string } | { refused: string }>(method, args);
  if ("refused" in answer) throw answer.refused;
  return answer.ticket;
}

export const scriptHost: Ork.ScriptHost = {
  listCrews: () => callSync("crews.list"),
  run: (name, input) => call("crews.run", { name, input }, { droppable: true }),
  runCrew: (name, input) => callSync("crews.runBlocking", { name, input }),
  runCrewAsync: (name, input, options) => launch("crews.start", { ...options, name, input }),
};

export const commands: Ork.Commands = {
  list: (filter) => callSync("tickets.list", typeof filter === "string" ? { state: filter } : (filter ?? {})),
  get: (ticket) => callSync("tickets.get", { ticket }),
  cancel: (ticket) => callSync("tickets.cancel", { ticket }),
  ask: (agent, intent, payload) => call("agents.request", { agent, intent, payload }),
  request: (agent, intent, payload) => callSync("agents.request", { agent, intent, payload }),
  post: (agent, intent, payload) => launch("agents.post", { agent, intent, payload }),
  catalog: () => callSync("commands.catalog"),
  run: (line) => call("commands.run", { line }),
};

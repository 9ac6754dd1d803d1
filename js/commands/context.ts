// The `ctx` that a command, tool or hook is given.

import { call, type Scope } from "../bridge.ts";
import { commandConsole } from "../console.ts";
import { LlmClient } from "../llm/client.ts";
import { services } from "../services.ts";
import { signalOf } from "../web/abort.ts";

const storage: Ork.Storage = {
  async get(key) {
    const json = await call<string | null>("storage.get", { key });
    return json === null ? undefined : JSON.parse(json);
  },
  async set(key, value) {
    await (value === undefined
      ? storage.delete(key)
      : call("storage.set", { key, json: JSON.stringify(value) }));
  },
  delete: (key) => call("storage.delete", { key }),
  keys: () => call("storage.keys"),
};

export function commandContext(command: Ork.CommandContext["command"], scope: Scope): Ork.CommandContext {
  const own: Omit<Ork.CommandContext, keyof Ork.CommandConsole> = {
    command,
    services,
    storage,
    llm: new LlmClient({ name: command.name }),
    get signal() {
      return signalOf(scope);
    },
    continue: (message) => ({ exit: false, message }),
    exit: (message) => ({ exit: true, message }),
    fail: (message) => ({ failed: true, message }),
  };
  // Descriptors, not values: the getters must not run until a script reads them.
  return Object.defineProperties(
    commandConsole(),
    Object.getOwnPropertyDescriptors(own),
  ) as Ork.CommandContext;
}

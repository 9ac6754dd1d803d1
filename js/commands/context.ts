// The `ctx` that a command, tool or hook is given.

import type { Scope } from "../bridge.ts";
import { commandConsole } from "../console.ts";
import { services } from "../services.ts";
import { signalOf } from "../web/abort.ts";

export function commandContext(command: Ork.CommandContext["command"], scope: Scope): Ork.CommandContext {
  const own: Omit<Ork.CommandContext, keyof Ork.CommandConsole> = {
    command,
    services,
    get signal() {
      return signalOf(scope);
    },
    continue: (message) => ({ exit: false, message }),
    exit: (message) => ({ exit: true, message }),
    fail: (message) => ({ failed: true, message }),
  };
  // Descriptors, not values: the getters must not run until a script reads them.
  return Object.defineProperties(commandConsole(), Object.getOwnPropertyDescriptors(own)) as Ork.CommandContext;
}

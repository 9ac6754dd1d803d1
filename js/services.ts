// The services that scripts look up by key. Each is one line here.

import { commands, runtime, scriptHost } from "./commands/launch.ts";

const all: Ork.Services = {
  commands,
  get runtime() {
    return runtime();
  },
  "script-host": scriptHost,
};

export const services: Ork.ServiceLocator = {
  has: (key) => Object.hasOwn(all, key),
  get(key) {
    if (Object.hasOwn(all, key)) return all[key];
    throw new Error(`no service is named "${key}"; the services are ${Object.keys(all).sort().join(", ")}`);
  },
};

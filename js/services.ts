// The services that scripts look up by key. Each is made when it is asked for.

import { call, callSync } from "./bridge.ts";
import { commands, scriptHost } from "./commands/launch.ts";
import { log } from "./console.ts";
import { evaluation } from "./eval/run.ts";
import { describeModel, llm } from "./llm/config.ts";
import { pick } from "./llm/judge.ts";
import { mcp } from "./mcp.ts";
import { native } from "./native.ts";
import { listTools, tools } from "./tools.ts";

function addRule(denies: boolean) {
  return (tool: string, argument?: string, pattern?: string): void =>
    callSync("permissions.add", { rule: argument ? `${tool} ${argument}=${pattern ?? "*"}` : tool, denies });
}

const session: Ork.Session = {
  info: () => callSync("session.info"),
  messages: () => callSync("session.messages"),
  replace: (count, messages) => callSync("session.replace", { count, messages }),
  truncate: (count) => callSync("session.truncate", { count }),
  state: (key) => callSync("session.state", { key }),
  setState: (key, value) => callSync("session.setState", { key, value }),
  rename: (title) => callSync("session.rename", { title }),
  reset: () => callSync("session.reset"),
  fork: () => callSync("session.fork"),
  list: () => call("session.list"),
  resume: (which) => call("session.resume", { which }),
  delete: (which) => call("session.delete", { which }),
  compacting: (event) => call("session.compacting", event),
  async save(path = `/output/session-${session.info().id}.json`) {
    const content = JSON.stringify({ title: session.info().title, messages: session.messages() });
    return (await tools.fileWrite({ path, content })).path;
  },
  async load(path) {
    const { title, messages } = JSON.parse((await tools.fileRead({ path })).content);
    callSync("session.replace", { messages });
    if (typeof title === "string") session.rename(title);
    return session.info().messages;
  },
};

const makers: { [Key in keyof Ork.Services]: () => Ork.Services[Key] } = {
  approvals: () => ({ list: () => callSync("permissions.waiting") }),
  checkpoints: () => ({
    list: () => call("checkpoints.list"),
    diff: (which) => call("checkpoints.diff", which),
    restore: (which) => call("checkpoints.restore", which),
  }),
  commands: () => commands,
  config: () => ({
    keys: () => callSync("config.keys"),
    list: () => callSync("config.list"),
    get: (key) => callSync("config.get", { key }),
    set: (key, value, options) => callSync("config.set", { ...options, key, value }),
  }),
  eval: () => evaluation,
  fs: () => ({
    readText: async (path) => (await tools.fileRead({ path })).content,
    writeText: async (path, content) => void (await tools.fileWrite({ path, content })),
  }),
  hooks: () => ({
    list: () => callSync("hooks.list"),
    add: (event, command) => callSync("hooks.add", { event, command }),
    remove: (index) => callSync("hooks.remove", { index }),
  }),
  llm() {
    const { provider, profiles } = describeModel();
    return Object.assign(llm.default_, { Name: provider, profiles });
  },
  logger: () => log,
  markdown: () => ({
    frontMatter(text) {
      const [fields, body, isUnclosed] = native.frontMatter(text);
      return { fields: Object.fromEntries(fields), body, isUnclosed };
    },
  }),
  mcp: () => mcp,
  permissions: () => ({
    enabled: true,
    allow: addRule(false),
    deny: addRule(true),
    save: (verdict, rule) => callSync("permissions.add", { rule, denies: verdict === "deny", save: true }),
    remove: (rule) => callSync("permissions.remove", { rule }),
    clear: () => callSync("permissions.clear"),
    list: () => callSync("permissions.list"),
    mode: (wanted) => callSync("permissions.mode", { wanted }),
    setMode: (mode) => callSync("permissions.setMode", { mode }),
  }),
  pick: () => ({ pick }),
  runtime: () => ({
    ...callSync<Ork.Runtime>("runtime.info"),
    copy: (text: string) => call("runtime.copy", { text }),
    notes: () => call("runtime.notes"),
    health: () => callSync("runtime.health"),
    redact: (text: string) => callSync("runtime.redact", { text }),
  }),
  "script-host": () => scriptHost,
  session: () => session,
  speech: () => ({
    hasEndpoint: () => callSync("speech.hasEndpoint"),
    transcribe: (path, hints) => call("speech.transcribe", { ...hints, path }),
    dictate: (options) => call("speech.dictate", { ...options }),
    say: (text, voice) => call("speech.say", { text, voice }),
    stop: () => callSync("speech.stop"),
  }),
  tools: () => listTools(),
  usage: () => ({ report: () => callSync("llm.usage") }),
};

export const services: Ork.ServiceLocator = {
  has: (key) => Object.hasOwn(makers, key),
  get(key) {
    if (Object.hasOwn(makers, key)) return makers[key]();
    throw new Error(`no service is named "${key}"; the services are ${Object.keys(makers).join(", ")}`);
  },
};

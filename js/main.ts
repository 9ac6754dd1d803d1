// Installs the scripting API's globals. This runs once, when the worker's image is built.

import { callSync } from "./bridge.ts";
import { definers } from "./commands/define.ts";
import { AgentBuilder } from "./crews/agent.ts";
import { CrewBuilder } from "./crews/crew-builder.ts";
import "./crews/entry.ts";
import { errorActions } from "./crews/recovery.ts";
import { TaskBuilder } from "./crews/task.ts";
import { ToolBuilder } from "./crews/tool.ts";
import { errors } from "./errors.ts";
import { END, START, stateGraph } from "./graph.ts";
import { llm } from "./llm/config.ts";
import { stateMachine } from "./machine.ts";
import { rag } from "./rag.ts";
import { services } from "./services.ts";
import { timers } from "./timers.ts";
import { tools } from "./tools.ts";
import { AbortController, AbortSignal, DOMException } from "./web/abort.ts";
import { structuredClone } from "./web/clone.ts";
import { console } from "./web/console.ts";
import { crypto, performance } from "./web/crypto.ts";
import { atob, btoa, TextDecoder, TextEncoder } from "./web/encoding.ts";
import { fetch, Request, Response } from "./web/fetch.ts";
import { Headers, URLSearchParams } from "./web/pairs.ts";
import { URL } from "./web/url.ts";

const api = {
  ...definers,
  ...errors,
  ...timers,
  agentBuilder: <Input, Output>() => new AgentBuilder<Input, Output>(),
  crewBuilder: () => new CrewBuilder(),
  taskBuilder: () => new TaskBuilder(),
  toolBuilder: <Input, Output>() => new ToolBuilder<Input, Output>(),
  ErrorAction: errorActions,
  rag,
  secret: (name: string) => callSync<string>("tools.secret", { name }),
  ...{ crew: undefined, inputs: undefined, result: undefined, llm, tools, stateGraph, stateMachine },
  ...{
    console,
    AbortController,
    AbortSignal,
    DOMException,
    structuredClone,
    crypto,
    performance,
  },
  ...{ atob, btoa, TextDecoder, TextEncoder, fetch, Request, Response, Headers, URL, URLSearchParams },
};

const declared: Pick<typeof globalThis, keyof typeof api> = api;

// Libraries tell these apart by their tag, and so does structuredClone.
for (const type of [
  ...[AbortController, AbortSignal, DOMException, TextDecoder, TextEncoder],
  ...[Request, Response, Headers, URL, URLSearchParams],
])
  Object.defineProperty(type.prototype, Symbol.toStringTag, { value: type.name, configurable: true });

Object.assign(globalThis, declared, { services, START, END });

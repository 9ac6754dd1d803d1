// Installs the scripting API's globals. This runs once, when the worker's image is built.

import { definers } from "./commands/define.ts";
import { services } from "./services.ts";
import { timers } from "./timers.ts";

Object.assign(globalThis, { crew: undefined, inputs: undefined, result: undefined, services });
Object.assign(globalThis, timers, definers);

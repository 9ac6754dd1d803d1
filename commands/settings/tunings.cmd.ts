// Small switches for how the next turns run. crews/main-loop/context.ts reads them.

import { toggle } from "../lib/turns.ts";

defineCommand({
  name: "fast",
  description: "Leave skills and memory out of the prompt, or put them back",
  args: { state: { type: "string", choices: ["on", "off"] } },
  handler: ({ state }, ctx) => ctx.continue(`Fast: ${toggle("fast", state) ? "on" : "off"}`),
});

defineCommand({
  name: "proactive",
  description: "Have answers end with next steps, or not",
  args: { state: { type: "string", choices: ["on", "off"] } },
  handler: ({ state }, ctx) => ctx.continue(`Proactive: ${toggle("proactive", state) ? "on" : "off"}`),
});

defineCommand({
  name: "route",
  description: "Let the decision model choose the profile small or large for /review and /summary",
  args: { state: { type: "string", choices: ["on", "off", "why"], default: "why" } },
  handler({ state }, ctx) {
    if (state === "why")
      return ctx.continue(services.get("session").state("route_why") ?? "Nothing has been routed yet.");
    return ctx.continue(`Route: ${toggle("route", state) ? "on" : "off"}`);
  },
});

defineCommand({
  name: "output-style",
  description: "Show or set the style of the answers",
  args: { style: { type: "string", choices: ["default", "concise", "explanatory", "learning"] } },
  handler({ style }, ctx) {
    const session = services.get("session");
    if (style) session.setState("output_style", style);
    return ctx.continue(`Style: ${session.state("output_style") ?? "default"}`);
  },
});

defineCommand({
  name: "theme",
  description: "Show or set the colours",
  args: { name: { type: "string", choices: ["dark", "light", "none"] } },
  handler({ name }, ctx) {
    if (name) ctx.setTheme(name);
    return ctx.continue(`Theme: ${ctx.theme}`);
  },
});

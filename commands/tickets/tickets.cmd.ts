// Following background work.

import { showRows } from "../lib/tables.ts";

const commands = () => services.get("commands");

/** Runs `show` on the ticket, or says that there is none. */
function withTicket(
  id: string,
  ctx: Ork.CommandContext,
  show: (ticket: Ork.Ticket) => Ork.CommandResult,
): Ork.CommandResult {
  const ticket = commands().get(/^\d/.test(id) ? `t${id}` : id);
  return ticket ? show(ticket) : ctx.fail(`there is no ticket ${id}; /ps lists them`);
}

defineCommand({
  name: "ps",
  description: "List the tickets",
  args: {
    state: {
      type: "string",
      choices: ["running", "done", "failed", "cancelled", "rejected", "all"],
      default: "all",
    },
  },
  handler({ state }, ctx) {
    const rows = commands()
      .list(state === "all" ? undefined : state)
      .map((each) => ({
        ticket: each.ticket,
        command: each.name,
        work: each.intent,
        state: each.state,
        time: `${(each.elapsedMs / 1000).toFixed(1)}s`,
        tokens: each.tokens,
        progress: each.progress?.label,
      }));
    showRows(ctx, rows, "No tickets.");
  },
});

defineCommand({
  name: "inspect",
  description: "Show all that is known of a ticket",
  args: { ticket: { type: "string", required: true } },
  handler: (args, ctx) =>
    withTicket(args.ticket, ctx, (ticket) => ctx.continue(JSON.stringify(ticket, null, 2))),
});

defineCommand({
  name: "result",
  description: "Show a ticket's result",
  args: { ticket: { type: "string", required: true } },
  handler: (args, ctx) =>
    withTicket(args.ticket, ctx, ({ ticket, state, result, error }) =>
      ctx.continue(result?.payload || `${ticket} is ${state}${error ? `: ${error}` : "."}`),
    ),
});

defineCommand({
  name: "cancel",
  description: "Stop a ticket",
  args: { ticket: { type: "string", required: true } },
  handler: (args, ctx) =>
    withTicket(args.ticket, ctx, ({ ticket, state }) =>
      ctx.continue(commands().cancel(ticket) ? `Cancelling ${ticket}.` : `${ticket} is ${state} already.`),
    ),
});

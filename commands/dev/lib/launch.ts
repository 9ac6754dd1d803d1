// Starting one of the workflow's crews from its command.

import { showAnswer } from "../../lib/turns.ts";
import { revokeLeftovers } from "./grants.ts";

export function launch(ctx: Ork.CommandContext, crew: string, input: object): Ork.CommandResult | undefined {
  try {
    services.get("script-host").runCrewAsync(crew, input, { exclusive: true, foreground: true });
  } catch (refusal) {
    return ctx.fail(String(refusal));
  }
}

export function landed(result: Ork.TicketResult, ctx: Ork.CommandContext): Ork.CommandResult | undefined {
  revokeLeftovers();
  return showAnswer(result, ctx);
}

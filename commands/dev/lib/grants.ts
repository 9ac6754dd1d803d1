// Allow rules for exactly what the user asked the workflow to run, for as long as it runs.

/** In the session's state, so that a command can take back what its cancelled crew could not. */
const STATE_KEY = "dev_grants";

/** How many pieces of work need each rule that was added. */
const held = new Map<string, number>();

export function ruleFor(command: string): string {
  const spaced = /["'\n]/.test(command) ? command : command.replace(/\s+/g, " ");
  return `shell_command(${spaced.replaceAll("*", "\\*")})`;
}

function publish(): void {
  services.get("session").setState(STATE_KEY, held.size > 0 ? JSON.stringify([...held.keys()]) : null);
}

function hold(rule: string): boolean {
  const permissions = services.get("permissions");
  if (!held.has(rule)) {
    // Adding a rule would replace the user's own, or its opposite.
    if (permissions.list().some((line) => line.endsWith(` ${rule}`))) return false;
    try {
      permissions.allow(rule);
    } catch {
      // Under --mode a script widens nothing, so the gate asks.
      return false;
    }
  }
  held.set(rule, (held.get(rule) ?? 0) + 1);
  return true;
}

function release(rule: string): void {
  const left = (held.get(rule) ?? 1) - 1;
  if (left > 0) return void held.set(rule, left);
  held.delete(rule);
  services.get("permissions").remove(rule);
}

export async function granted<T>(rules: string[], work: () => Promise<T>): Promise<T> {
  const added = rules.filter(hold);
  publish();
  try {
    return await work();
  } finally {
    added.forEach(release);
    publish();
  }
}

export function revokeLeftovers(): void {
  const session = services.get("session");
  const rules: string[] = JSON.parse(session.state(STATE_KEY) ?? "[]");
  const permissions = services.get("permissions");
  for (const rule of rules) if (permissions.list().includes(`allow ${rule}`)) permissions.remove(rule);
  session.setState(STATE_KEY, null);
}

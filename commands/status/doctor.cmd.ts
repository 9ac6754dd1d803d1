import { git } from "../lib/shell.ts";

type Check = [name: string, run: () => string | Promise<string>];

function need(value: string | null | undefined, why: string | null): string {
  if (!value) throw new Error(why ?? "");
  return value;
}

defineCommand({
  name: "doctor",
  aliases: ["diag"],
  description: "Check the settings, the model, confinement and the scripts",
  async handler(_args, ctx) {
    const health = services.get("runtime").health();
    const askModel = async () => {
      // In a terminal the call would start the questions of `ork setup`, under this check's time limit.
      const isUnset = services.get("llm").provider === "none" && !services.get("config").get("llm.profile");
      if (isUnset && ctx.interactive)
        throw new Error("no model is configured; run `ork setup`, or try things out with --llm-mock");
      await ctx.llm.complete("Say OK.", { maxTokens: 32, signal: AbortSignal.timeout(60_000) });
      return `${services.get("session").info().model || "the stand-in"} answers`;
    };
    const checks: Check[] = [
      ["settings", () => health.settingsFile ?? "no file; `ork setup` writes one"],
      [
        "project file",
        () => need(health.ignored.length > 0 ? null : "it widens nothing", health.ignored.join("\n")),
      ],
      ["model", askModel],
      ["confinement", () => need(health.confinement, health.confinementError)],
      [
        "git",
        () =>
          git("status", "--short").then(
            () => "a repository",
            () => "not a repository, or no git",
          ),
      ],
      [
        "mounts",
        async () =>
          (await tools.listMounts()).mounts
            .map((mount) => `${mount.virtual_path} (${mount.access})`)
            .join(" "),
      ],
      [
        "state",
        () =>
          services
            .get("session")
            .list()
            .then((saved) => `${health.state}, ${saved.length} sessions`),
      ],
      [
        "scripts",
        () =>
          need(
            health.problems.length > 0 ? null : `${services.get("commands").catalog().length} commands`,
            health.problems.join("\n"),
          ),
      ],
    ];
    let failures = 0;
    for (const [name, run] of checks) {
      try {
        ctx.writeLine(`ok    ${name}: ${await run()}`);
      } catch (error) {
        ctx.writeLine(`FAIL  ${name}: ${error instanceof Error ? error.message : error}`);
        failures++;
      }
    }
    if (failures > 0) return ctx.fail(`${failures} of ${checks.length} checks failed`);
  },
});

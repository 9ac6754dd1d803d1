// Progress, and a shell command. The gate asks before a program that is off the allow-list.

defineCommand({
  name: "flaky",
  description: "Run a test command many times, and count its failures",
  args: { command: { type: "string", required: true }, times: { type: "number", min: 2, default: 10 } },
  async handler({ command, times }, ctx) {
    const progress = ctx.progress({ label: "Runs", total: times });
    const failures: string[] = [];
    for (let run = 0; run < times; run++) {
      const { exit_code, stdout, stderr } = await tools.shellCommand({ command, timeout_seconds: 600 });
      if (exit_code !== 0) failures.push(stdout + stderr);
      progress.advance();
    }
    progress.done();
    return ctx.continue(`${failures.length} of ${times} failed\n${failures[0] ?? ""}`.trim());
  },
});

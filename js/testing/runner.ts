// `test`: collects a file's tests, and runs each when the host says so (src/cli/test.rs).

import { call, handle } from "../bridge.ts";
import { scriptHost } from "../commands/launch.ts";
import { expect, failure } from "./expect.ts";
import { Mocks, mocking } from "./mocks.ts";

const tests: { name: string; run: () => unknown }[] = [];

const running: Pick<Ork.Test, "command" | "crew"> = {
  async command(line, { answers = [], mayFail = false } = {}) {
    const ran = await call<Awaited<ReturnType<Ork.Test["command"]>>>("test.line", { line, answers });
    if (ran.exitCode !== 0 && !mayFail) throw failure(`${line} failed:\n${ran.log}`);
    return ran;
  },
  async crew(name, input) {
    const { ok, summary = "", error } = await scriptHost.run(name, input);
    if (!ok) throw failure(`the crew ${name} failed: ${error}`);
    return summary;
  },
};

export function installTesting(): void {
  const declare = (name: string, run: () => unknown) => void tests.push({ name: String(name), run });
  Object.assign(globalThis, {
    expect,
    test: Object.defineProperties(Object.assign(declare, running), Object.getOwnPropertyDescriptors(mocking)),
  });
}

handle("test.collect", async ({ url }: { url: string }) => {
  installTesting();
  await import(url);
  return tests.map((each) => each.name);
});

handle("test.run", async ({ index }: { index: number }) => {
  Mocks.current = new Mocks(true);
  await tests[index]?.run();
  if (Mocks.current.unmocked) throw Mocks.current.unmocked;
});

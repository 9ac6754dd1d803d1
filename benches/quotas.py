#!/usr/bin/env python3
"""Times what quotas add to a call, and the reading of a full audit trail.

    benches/quotas.py target/release/ork
"""

import os
import sys

from harness import Model, Project, reply
from wide import per_call

REQUEST = """const agent = agentBuilder().name('a').role('r').goal('g').body(async (_, ctx) => {
    const start = performance.now();
    for (let n = 0; n < 1000; n++) await ctx.llm.complete('hi');
    return performance.now() - start;
}).build();
export default await crewBuilder().withAgent(agent).build().runAgent(agent);"""


def figures():
    rate = {"ToolRateLimiting": {"DefaultToolRequestsPerMinute": 10**6}}
    for what, settings in (("no quota", {}), ("a rate limit", rate)):
        yield f"a tool call under {what}", Project(settings).script(per_call("tools.listMounts()", 1000)), "µs"
    answer = reply([{"content": "OK"}])
    budget = {"TokenBudget": {"MaxTokensPerCrew": 10**9, "MaxTokensPerDay": 10**9}}
    for what, settings in (("no quota", {}), ("a budget", budget)):
        yield f"a model request under {what}", Project(Model(lambda _: answer).settings | settings).script(REQUEST), "µs"
    project = Project({"Orkeon": {"Runs": {"Journal": False}}})
    yield "a tool call, over 210,000", project.script(per_call("tools.listMounts()", 210_000)), "µs"
    for action in ("verify", "export"):
        yield f"ork audit {action}, on a full trail", project.time("audit", action, runs=1), "ms"


if __name__ == "__main__":
    Project.ork = os.path.abspath(sys.argv[1])
    for what, figure, unit in figures():
        print(f"{what:62} {figure:9.2f} {unit}", flush=True)

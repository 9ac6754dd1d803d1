"""What quotas add to a call, and the reading of a full audit trail."""

from harness import Model, Project, in_agent, per_call, reply, timed

REQUEST = in_agent(timed("ctx.llm.complete('hi')", 1000))


def quotas():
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


BENCHES = (quotas,)

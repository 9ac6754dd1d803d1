"""What the journal and encryption cost, and how long a resume takes."""

import json

from harness import Project, per_call, prose

KEY = "00" * 32
READ = "tools.fileRead({ path: 'a' })"
WRITE = "tools.fileWrite({ path: 'log', content: 'a line', append: true })"


def journal():
    stores = {"no journal": {"Runs": {"Journal": False}}, "the journal": {}, "encrypted": {"Encryption": {"Enabled": True}}}
    for name, settings in stores.items():
        project = Project({"Orkeon": settings})
        project.env["ORKEON_ENCRYPTION_KEY"] = KEY
        project.write("a", prose(2000))
        project.write("one.ork.ts", "1")
        yield f"{name}: a script through run", project.time("run", "one.ork.ts", runs=21), "ms"
        for what, call in [("a trivial tool", "tools.listMounts()"), ("reading 2 KB", READ), ("an append", WRITE)]:
            yield f"  {what}", project.script(per_call(call)), "µs"


def resumes():
    for count in (1000, 10_000):
        project = Project()
        project.write("a", prose(2000))
        project.write("x.ork.ts", f"for (let n = 0; n < {count}; n++) await {READ}; await tools.humanInput({{ prompt: '?' }});")
        project.run("run", "x.ork.ts", code=75)
        run = json.loads(project.run("runs", "--json")[1])[0]["id"]
        yield f"resuming after {count} reads", project.time("run", "--resume", run, code=75), "ms"
        project.env.update(ORKEON_Orkeon__Encryption__Enabled="true", ORKEON_ENCRYPTION_KEY=KEY, NEXT="11" * 32)
        project.run("runs")
        yield "  rotating the key", project.run("keys", "rotate", "--new-key-env", "NEXT")[0], "ms"


BENCHES = journal, resumes

#!/usr/bin/env python3
"""How fast the detectors read a tree of source code, what they find there, and what masking adds to a call.

    benches/detectors.py target/release/ork [FOLDER]

The folder is cargo's crate sources unless given. No value that is found is printed.
"""

import json
import os
import statistics
import subprocess
import sys

from harness import Model, Project, per_call, prose, reply, show

KEYED = {"Llm": {"ApiKey": "Qm7vX2pLw9RtK4nZc8HdY3fJs6Ub"}}
WITH_DLP = {**KEYED, "Orkeon": {"Dlp": {"Enabled": True}}}


def tree(folder):
    for name, settings in (("secrets and credential shapes", KEYED), ("with personal data too", WITH_DLP)):
        project = Project(settings)
        ran = subprocess.run([Project.ork, "scan", "--json", "--no-ignore", folder], env=project.env, capture_output=True)
        assert ran.returncode in (0, 2), ran.stderr[-500:]
        report = json.loads(ran.stdout)
        yield f"{name}, on one core", report["bytes"] / report["seconds"] / 1e6, "MB/s"
    yield f"text in {report['files']} files, of {report['lines']} lines", report["bytes"] / 1e6, "MB"
    for kind, hits in report["kinds"].items():
        yield f"hits: {kind}", hits, ""


def overhead():
    stream = reply([{"content": "word "}] * 20_000)
    model = Model(lambda _: stream)
    for name, settings in (("no key", {}), ("a key", KEYED), ("a key and DLP", WITH_DLP)):
        project = Project({**settings, "Llm": {**model.settings["Llm"], **settings.get("Llm", {})}})
        project.write("a.txt", prose(4096))
        reads = [project.script(per_call("tools.fileRead({ path: 'a.txt' })", 1000)) for _ in range(3)]
        yield f"a script reads 4 KB, with {name}", statistics.median(reads), "µs"
        yield f"a stream of 20,000 deltas, with {name}", project.time("--output", "stream-json", "-p", "go"), "ms"


if __name__ == "__main__":
    Project.ork = os.path.abspath(sys.argv[1])
    folder = sys.argv[2] if sys.argv[2:] else os.path.expanduser("~/.cargo/registry/src")
    show(tree(folder))
    show(overhead())

#!/usr/bin/env python3
"""Times the code index on a copy of real source, at a size and at three times that. Linux only.

    benches/index.py target/release/ork [TREE [LINES]]

TREE holds a folder for each package, and is Cargo's registry by default. LINES is a million.
"""

import json
import random
import resource
import shutil
import sys
import time
from pathlib import Path

from harness import Project

KEPT = {".rs", ".ts", ".js", ".py", ".go", ".cs", ".java", ".md", ".toml", ".json"}
MAX_PACKAGE_LINES = 100_000

QUERIES = """
const names = (await tools.codebaseMap({ level: "symbol", max_entries: 1e6 })).entries.filter((e) => e.kind === "function" || e.kind === "method");
const sample = Array.from({ length: 100 }, (_, n) => names[Math.floor((n * names.length) / 100)]);
const queries = {
  codebase_search: ({ name }) => tools.codebaseSearch({ query: name }),
  symbol_source: ({ fqn }) => tools.symbolSource({ fqn }),
  symbol_detail: ({ fqn }) => tools.symbolDetail({ fqn }),
  impact_analysis: ({ fqn }) => tools.impactAnalysis({ target: fqn }),
};
const result = {};
for (const [name, query] of Object.entries(queries)) {
  const times = [];
  for (const symbol of sample) {
    const start = performance.now();
    await query(symbol);
    times.push(performance.now() - start);
  }
  times.sort((a, b) => a - b);
  result[name] = [times[50], times[95]];
}
export default result;
"""


def fill(project, tree, wanted):
    """Copies whole packages, in a fixed random order, and gives one of the Rust files."""
    packages = sorted(tree.iterdir())
    random.Random(1).shuffle(packages)
    lines = 0
    for package in packages:
        files = [file for file in package.rglob("*") if file.suffix in KEPT and file.is_file()]
        size = sum(file.read_bytes().count(b"\n") for file in files if file.suffix not in (".toml", ".json"))
        if size > MAX_PACKAGE_LINES:
            continue
        for file in files:
            copy = project.root / file.relative_to(tree)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        lines += size
        if lines >= wanted:
            break
    return next(project.root.rglob("lib.rs"))


def cpu_ms():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (used.ru_utime + used.ru_stime) * 1e3


def call(project, tool, **arguments):
    """In a new process: the milliseconds, those of CPU, and the result."""
    before = cpu_ms()
    wall, out = project.run("-p", f"/debug-tool-call {tool} {json.dumps(arguments)}")
    return wall, cpu_ms() - before, json.loads(out)


def show(what, *runs):
    wall, cpu, _ = sorted(runs, key=lambda run: run[0])[len(runs) // 2]
    print(f"  {what}: {wall:.0f} ms, {cpu:.0f} ms of CPU")


def measure(tree, lines):
    project = Project()
    file = fill(project, tree, lines)
    time.sleep(0.1)
    wall, cpu, index = first = call(project, "index_codebase")
    print(f"{index['line_count']:,} lines in {index['file_count']:,} files, {index['node_count']:,} nodes")
    show(f"first index, {index['line_count'] / wall * 1e3:,.0f} lines a second", first)
    show("unchanged", *(call(project, "index_codebase") for _ in range(5)))

    def change(number):
        file.write_text(f"{file.read_text()}\nfn added_{number}() {{}}\n")
        return call(project, "incremental_reindex")

    show("one file changed", *map(change, range(5)))
    show("a process's first query", *(call(project, "codebase_search", query="added_4") for _ in range(3)))
    for name, (median, p95) in project.script(QUERIES).items():
        print(f"  {name}: median {median:.2f} ms, p95 {p95:.2f} ms")
    memory = project.peak_mib("-p", '/debug-tool-call index_codebase {"rebuild":true}')
    disk = sum(part.stat().st_size for part in project.home.rglob("code.db*")) / 2**20
    print(f"  memory {memory:.0f} MiB, disk {disk:.0f} MiB", flush=True)


if __name__ == "__main__":
    Project.ork = str(Path(sys.argv[1]).resolve())
    source = Path(sys.argv[2]) if len(sys.argv) > 2 else next((Path.home() / ".cargo/registry/src").iterdir())
    size = int(sys.argv[3]) if len(sys.argv) > 3 else 1_000_000
    for factor in (1, 3):
        measure(source, size * factor)

"""The code index, retrieval and memory, through each way in. index.py and retrieval.py have their large sizes."""

import json
import random

from harness import Project, each_way, in_agent, timed


def text(words):
    return " ".join(f"w{int(random.paretovariate(0.3)) % 20_000}" for _ in range(words))


def code():
    for count in (300, 3000):
        project = Project()
        for n in range(count):
            functions = (f"export function f{n}_{k}(x: number) {{\n  // {text(8)}\n  return f{n // 2}_{k}(x) + {k};\n}}\n" for k in range(20))
            imports = f"import {{ {', '.join(f'f{n // 2}_{k}' for k in range(20))} }} from './m{n // 2}.ts';\n" if n else ""
            project.write(f"src/m{n}.ts", imports + "".join(functions))
        project.write("x.ork.ts", "await tools.indexCodebase({})")
        yield f"indexing {count} files, through run; then an impact analysis", project.run("run", "x.ork.ts")[0], "ms"
        yield from each_way(project, "await tools.impactAnalysis({ target: 'f40_3' })")


def retrieval():
    for count in (200, 2000):
        project = Project()
        for n in range(count):
            project.write(f"docs/d{n}.md", "".join(f"## Part {k}\n\n{text(120)}\n\n" for k in range(5)))
        ingest = {"sources": ["docs"], "collection": "c"}
        yield f"ingesting {count} pages, through -p; then a query", project.run("-p", f"/debug-tool-call rag_ingest {json.dumps(ingest)}")[0], "ms"
        yield from each_way(project, "await rag.retrieve('w3 w40 w77 w900', { collection: 'c' })")


def memory():
    for count in (200, 2000):
        project = Project()
        texts = f"const texts = {json.dumps([text(20) for _ in range(count)])};"
        yield f"remembering, over {count} memories", project.script(in_agent(texts + timed("ctx.memory.crew.remember(texts[n])", count))) / 1000, "ms"
        yield "  a recall", project.script(in_agent(timed("ctx.memory.crew.recall('w3 w40 w77', 5)", 50))) / 1000, "ms"


BENCHES = code, retrieval, memory

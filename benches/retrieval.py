#!/usr/bin/env python3
"""Retrieval's speed over 100,000 chunks, and its quality on ork's own manual.

    benches/retrieval.py ORK speed [CHUNKS]
    benches/retrieval.py ORK quality [EMBEDDER RERANKER]    folders of local models

The questions in questions.jsonl and their answers' places are model-labelled.
"""

import itertools
import json
import os
import random
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import Project

HERE = Path(__file__).parent
DIMENSIONS = 384
CHUNKS_IN_A_FILE = 100
# The pages that the questions were written about. The page on retrieval would quote them.
PAGES = "architecture crews differences gate installing limits mcp models performance runs scripting settings telemetry tutorial usage"

# The time of each query. An embedding's own round trip is measured beside it, and taken off.
TIMED = """
const time = async (work) => { const start = performance.now(); await work(); return performance.now() - start; };
const median = (all) => all.toSorted((a, b) => a - b)[all.length >> 1];
const retrieve = (query) => time(() => rag.retrieve(query, { collection: "big" }));
const body = async (_, ctx) => {
  const embedding = [];
  for (let i = 0; i < 21; i++) embedding.push(EMBEDS ? await time(() => ctx.llm.embed("x")) : 0);
  const figures = { "the first query of a process": await retrieve("w500 w900") - median(embedding) };
  for (const [kind, queries] of Object.entries(QUERIES)) {
    const times = [];
    for (const query of queries) times.push(await retrieve(query) - median(embedding));
    figures[`${kind}, median`] = median(times);
    figures[`${kind}, slowest`] = Math.max(...times);
  }
  return figures;
};
const agent = agentBuilder().name("a").role("a").goal("a").body(body).build();
export default (await crewBuilder().withAgent(agent).build().run()).tasks[0].output;
"""


def embedding_server():
    """Its vectors are random: a scan takes as long whatever they are."""
    pool = [json.dumps([round(random.gauss(0, 1), 2) for _ in range(DIMENSIONS)]) for _ in range(2000)]

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            rows = ",".join(f'{{"index":{index},"embedding":{random.choice(pool)}}}' for index in range(len(texts)))
            body = f'{{"data":[{rows}]}}'.encode()
            self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return {"Llm": {"BaseUrl": f"http://127.0.0.1:{server.server_port}/v1", "Model": "m", "EmbeddingModel": "e"}}


def speed(chunks="100000"):
    # Zipf's law, as in prose: w0 is in every chunk, and w40000 in a few.
    words = [f"w{rank}" for rank in range(50_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def say(count):
        return " ".join(random.choices(words, cum_weights=weights, k=count))

    queries = {
        "8 words as in prose": [say(8) for _ in range(51)],
        "the commonest words": [" ".join(random.sample(words[:10], 5)) for _ in range(21)],
        "60 words": [say(60) for _ in range(21)],
    }
    files = ["\n\n".join(say(130) for _ in range(CHUNKS_IN_A_FILE)) for _ in range(int(chunks) // CHUNKS_IN_A_FILE)]
    for name, settings in [("keywords", {}), ("hybrid", embedding_server())]:
        project = Project(settings)
        for number, text in enumerate(files):
            project.write(f"docs/{number}.txt", text)
        ingest = 'export default await rag.ingest({ collection: "big", sources: ["docs"] })'
        report = project.script(ingest)
        yield f"{name}: ingesting {report['chunksCreated']} chunks", report["durationMs"], "ms"
        yield f"{name}: ingesting them unchanged", project.script(ingest)["durationMs"], "ms"
        timed = f"const QUERIES = {json.dumps(queries)}, EMBEDS = {json.dumps(bool(settings))};{TIMED}"
        for what, figure in project.script(timed).items():
            yield f"{name}: {what}", figure, "ms"
        yield f"{name}: memory while querying", project.peak_mib("run", "x.ork.ts"), "MiB"


def quality(embedder=None, reranker=None):
    runs = [("keywords", {}, ["fast", "corrective"])]
    if embedder:
        reranks = {"Orkeon": {"Rag": {"Reranker": {"Model": os.path.abspath(reranker)}}}}
        embeds = {"Llm": {"EmbeddingModel": f"local:{os.path.abspath(embedder)}"}}
        runs.append(("hybrid", reranks | embeds, ["fast", "corrective", "balanced", "adaptive", "quality"]))
    for name, settings, profiles in runs:
        project = Project(settings)
        shutil.copy(HERE / "questions.jsonl", project.root)
        for page in PAGES.split():
            project.write(f"docs/{page}.md", (HERE.parent / f"docs/{page}.md").read_text())
        for line in (HERE / "questions.jsonl").read_text().splitlines():
            for place in json.loads(line)["relevant"]:
                assert place["contains"] in (project.root / place["source"]).read_text(), f"the manual no longer has {place}"
        for strategy in ["sentence", "structural", "semantic", "recursive"]:
            ingest = {"collection": strategy, "sources": ["docs"], "chunkingStrategy": strategy}
            chunks = project.script(f"export default await rag.ingest({json.dumps(ingest)})")["chunksCreated"]
            for profile in profiles if strategy == "recursive" else ["fast"]:
                evaluation = {"dataset": "questions.jsonl", "collection": strategy, "profile": profile}
                [report] = project.script(f"export default await tools.ragEval({json.dumps(evaluation)})")["reports"]
                scores = " ".join(f"{metric} {value:.2f}" for metric, value in report["metrics"].items())
                yield f"{name}, {chunks} {strategy} chunks, {profile}: {scores}", report["ms_per_question"], "ms"


if __name__ == "__main__":
    random.seed(1)
    Project.ork = os.path.abspath(sys.argv[1])
    for what, figure, unit in {"speed": speed, "quality": quality}[sys.argv[2] if sys.argv[2:] else "speed"](*sys.argv[3:]):
        print(f"{what:78} {figure:9.2f} {unit}", flush=True)

const write = (path, content) => tools.fileWrite({ path, content });
const ingest = (more = {}) => rag.ingest({ collection: "docs", sources: ["docs"], ...more });
const find = async (question, more = {}) => (await rag.retrieve(question, more)).citations;
const sources = async (question, more) => (await find(question, more)).map((each) => each.sourceId);
const failure = (promise) => promise.then(String, (error) => error.message);
const contents = async (word, more) => {
  await ingest(more);
  const all = await find(word, { topN: 1000 });
  return all.sort((a, b) => a.startOffset - b.startOffset).map((each) => each.content);
};

async function library() {
  await write("docs/otters.md", "Otters hold hands while they sleep.");
  await write("docs/tides.md", "The moon pulls the tides. Otters ignore them.");
  await write("docs/deep/limits.txt", "Set ExecutionTimeout to stop a café's 東京都 run.");
  return await ingest();
}

test("keywords rank, stem, and know camelCase, accents and unspaced scripts", async () => {
  await library();
  expect(await sources("sleeping otter")).toEqual(["/workspace/docs/otters.md", "/workspace/docs/tides.md"]);
  for (const question of ["execution timeout", "executiontimeout", "CAFE", "京都"])
    expect(await sources(question)).toEqual(["/workspace/docs/deep/limits.txt"]);
  expect(await rag.retrieve("zebra")).toEqual({ citations: [], text: "" });
  expect((await find("otters", { topN: 1 })).length).toBe(1);
});

test("a query is never FTS syntax", async () => {
  await library();
  for (const odd of ['"moon', "moon*", "NOT moon", "NEAR(moon", "text:moon", "-moon AND", "moon\0", "^moon'"])
    expect(await sources(odd)).toEqual(["/workspace/docs/tides.md"]);
  expect(await sources('* " () \u0301')).toEqual([]);
});

test("ingestion is incremental", async () => {
  const counts = (report) =>
    [report.sourcesAdded, report.sourcesUnchanged, report.sourcesReingested, report.sourcesPruned].join();
  expect(counts(await library())).toBe("3,0,0,0");
  expect(counts(await ingest())).toBe("0,3,0,0");
  await write("docs/otters.md", "Beavers build dams.");
  await tools.deleteFile({ path: "docs/tides.md" });
  expect(counts(await ingest())).toBe("0,1,1,0");
  expect(await sources("hands")).toEqual([]);
  expect(counts(await ingest({ prune: true }))).toBe("0,2,0,1");
  expect(await sources("moon")).toEqual([]);
  expect(counts(await ingest({ reindex: true }))).toBe("0,0,2,0");
  expect(counts(await ingest({ chunkingStrategy: "sentence" }))).toBe("0,0,2,0");
  expect(await sources("beavers")).toEqual(["/workspace/docs/otters.md"]);
});

test("sources are files, folders and globs, less hidden and ignored files", async () => {
  for (const path of ["a.md", "b.txt", "sub/c.md", "[d].md", ".env", "built/e.md"])
    await write(`docs/${path}`, "word");
  await write(".gitignore", "built/");
  const cases = { docs: 4, "docs/*.md": 2, "/workspace/**/*.{md,txt}": 4, "docs/[d].md": 1, "docs/.env": 1 };
  for (const [source, count] of Object.entries(cases))
    expect((await rag.ingest({ collection: source, sources: source })).sourcesAdded).toBe(count);
  expect((await ingest({ sources: ["gone.md"] })).errors).toEqual(["/workspace/gone.md matches no file"]);
});

test("every chunker covers the text, within the size, at offsets that slice it", async () => {
  const parts = [
    "Émile 🦦 swims. ",
    "Dr. Otter dives!\r\n",
    "\r\n\r\n",
    "# Title\n",
    "x".repeat(2500),
    " 東京。",
  ];
  const text = Array.from({ length: 300 }, (_, place) => parts[((place * place) % 17) % 6]).join("");
  await write("docs/mixed.md", text);
  for (const chunkingStrategy of ["recursive", "sentence", "structural", "semantic"]) {
    const { chunksCreated } = await ingest({ chunkingStrategy });
    const all = (await find("mixed", { topN: 1000 })).sort((a, b) => a.startOffset - b.startOffset);
    expect(all.length).toBe(chunksCreated);
    expect(
      all
        .map((each) => each.content)
        .join("")
        .replace(/\s/g, ""),
    ).toBe(text.replace(/\s/g, ""));
    for (const { content, startOffset, endOffset, line } of all) {
      expect(text.slice(startOffset, endOffset)).toBe(content);
      expect(text.slice(0, startOffset).split("\n").length).toBe(line);
      expect([...content].length <= 1000).toBe(true);
    }
  }
});

test("structural cuts at headings, but not in a code fence", async () => {
  const sections = ["# Guide\n\n## One\nFirst.\n```\n# comment\n```", "## Two\nSecond."];
  await write("docs/a.md", sections.join("\n\n"));
  expect(await contents("guide", { chunkingStrategy: "structural" })).toEqual(sections);
});

test("sentence keeps sentences whole, whatever the line breaks", async () => {
  await write("docs/a.txt", "Dr. Otter swims\nup the river, e.g. at night. ".repeat(60));
  const all = await contents("otter", { chunkingStrategy: "sentence" });
  expect(all.map((each) => each.startsWith("Dr.") && each.endsWith("night."))).toEqual([true, true, true]);
});

test("semantic cuts where the subject changes", async () => {
  const topics = [
    "Otters swim in rivers. Otters eat river fish. Fish flee otters in rivers.",
    "Compilers parse code. Compilers optimise parsed code. Good code helps compilers.",
  ];
  await write("docs/notes.txt", topics.join(" "));
  expect(await contents("notes", { chunkingStrategy: "semantic" })).toEqual(topics);
});

test("rare words find their chunk among thousands that share the common ones", async () => {
  const filler = "# Part\ncommon usual\n".repeat(4500);
  await write("docs/a.md", `${filler}# Part\nneedle other\n# Part\nneedle common\n# Part\nend`);
  await ingest({ chunkingStrategy: "structural" });
  expect((await find("common needle"))[0].content).toBe("# Part\nneedle common");
  expect((await find("common usual")).length).toBe(5);
});

test("query cites what the model was shown", async () => {
  await library();
  test.mockLlm.when("[1] /workspace/docs/tides.md").respond("The moon [1].");
  const { text, citations } = await rag.query("What pulls the tides?", { collection: "docs" });
  expect([text, citations[0].marker]).toEqual(["The moon [1].", "[1]"]);
});

test("corrective rewords the question until the grader keeps a passage", async () => {
  await library();
  test.mockLlm.respond("[]", "1. lunar moon", "[1]", "The moon [1].", "Yes.");
  const answer = await rag.query("Why do hands get wet?", { profile: "corrective" });
  expect([answer.text, answer.grounded]).toEqual(["The moon [1].", true]);
  expect(answer.citations.map((each) => each.sourceId)).toEqual(["/workspace/docs/tides.md"]);
});

test("adaptive looks nothing up for small talk, and corrects a comparison", async () => {
  await library();
  await write("docs/hello.md", "hello");
  await ingest();
  expect(await sources("Hello!", { profile: "adaptive" })).toEqual([]);
  test.mockLlm.respond("[1]", "The moon [1].", "yes");
  expect((await rag.query("Compare otters and tides", { profile: "adaptive" })).grounded).toBe(true);
});

test("directory_search needs no ingest, and follows the files", async () => {
  await library();
  const search = (more) =>
    tools.directorySearch({ path: "docs", query: "stop the moon", threshold: 0, ...more });
  const files = async (more) => (await search(more)).results.map((each) => each.source_file).sort();
  expect((await search()).files_processed).toBe(3);
  expect(await files({ file_patterns: "*.txt" })).toEqual(["/workspace/docs/deep/limits.txt"]);
  expect(await files({ recursive: false })).toEqual(["/workspace/docs/tides.md"]);
  await tools.deleteFile({ path: "docs/tides.md" });
  await write("docs/new.md", `${"Filler words.\n".repeat(3)}\nThe moon.`);
  const [hit, ...others] = (await search({ recursive: false, chunk_size: 45 })).results;
  expect([hit.approximate_line, hit.chunk_index, hit.file_extension, others]).toEqual([5, 1, ".md", []]);
  expect(await files()).toEqual(["/workspace/docs/deep/limits.txt", "/workspace/docs/new.md"]);
  for (let size = 100; size < 110; size++) await search({ chunk_size: size });
  expect((await find("otters")).length).toBe(2);
});

test("rag_eval gives recall, MRR and nDCG", async () => {
  await library();
  const cases = [
    { question: "sleeping otters", relevant: ["tides.md"] },
    { question: "moon", relevant: [{ contains: "pulls  the tides" }, "docs/otters.md"] },
  ];
  await write("cases.jsonl", cases.map((each) => JSON.stringify(each)).join("\n"));
  const { metrics, reports } = await tools.ragEval({ dataset: "cases.jsonl", compare: "fast, corrective" });
  const second = 1 / Math.log2(3);
  expect([metrics.recall, metrics.mrr]).toEqual([0.75, 0.75]);
  expect(metrics.ndcg.toFixed(6)).toBe(((second + 1 / (1 + second)) / 2).toFixed(6));
  expect(reports.map((each) => each.profile)).toEqual(["fast", "corrective"]);

  await write("own.json", JSON.stringify({ sources: ["docs/tides.md"], cases }));
  test.mockLlm.respond("They ignore them.", "no", "The moon.", "yes");
  expect((await tools.ragEval({ dataset: "own.json", use_llm_judge: true })).reports[0].correct).toBe(0.5);
});

test("mistakes are named", async () => {
  expect(await failure(find("x", { collection: "docs" }))).toContain("ingest some files first");
  await library();
  await write("bad.json", '[{"question": "x"}]');
  const cases = [
    [find("x", { collection: "doc" }), "did you mean docs?"],
    [find(" "), "the question is empty"],
    [find("x", { topN: 0 }), "1 to 1000"],
    [find("x", { profile: "best" }), "balanced"],
    [ingest({ chunkingStrategy: "tiny" }), "recursive"],
    [ingest({ sources: [] }), "sources is empty"],
    [ingest({ collection: "" }), "cannot name a collection"],
    [ingest({ sources: ["/elsewhere/*.md"] }), "outside the mounts"],
    [tools.ragEval({ dataset: "bad.json" }), "relevant"],
  ].map(([promise, part]) => [failure(promise), part]);
  for (const [message, part] of cases) expect(await message).toContain(part);
});

"""Compares ork's local models with sentence-transformers, and times both.

  pip install sentence-transformers
  python benches/embeddings.py ORK [MODEL...]

ORK must have the feature local-models. The models are pulled into a throwaway folder.
"""

import json
import os
import sys
import time

import numpy
from sentence_transformers import CrossEncoder, SentenceTransformer

from harness import Project

MODELS = ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"]
LEAST_COSINE = 0.999
MOST_SCORE_ERROR = 0.001
LONG = " ".join(f"Chapter {number} follows the river to its mouth." for number in range(300))
TEXTS = [
    "",
    " \t\r\n",
    "a",
    "Berlin had 3,520,031 inhabitants in 2016.",
    LONG,
    "Où est le café? Ça coûte 5 €. Übergrößenträger, İSTANBUL, ΟΔΟΣ, e\u0301",
    "東京は日本の首都です。北京是中国的首都。서울",
    "Привет, мир. مرحبا بالعالم 🙂👩‍💻",
    'fn main() {\n    let total: u64 = (1..=10).sum();\n    println!("{total}");\n}',
    "[CLS] special [SEP] tokens [PAD] in [MASK] text",
    "\ufeffnul\x00 and zero\u200bwidth",
    "x" * 5000,
    "漢字" * 2000,
    "query: how do I read a file?",
]
QUERIES = ["How many people live in Berlin?", "", "日本の首都", LONG[:1500]]
SHORT_TEXTS = [f"Note {number}: the build failed because a test could not open its database." for number in range(200)]


def ork(project, model, texts, query=None):
    """Seconds, and the answers."""
    milliseconds, out = project.run("models", "run", model, stdin=json.dumps({"query": query, "texts": texts}))
    return milliseconds / 1e3, numpy.array(json.loads(out))


def compare_vectors(project, model):
    reference = SentenceTransformer(model, device="cpu")
    expected = reference.encode(TEXTS, normalize_embeddings=True)
    vectors = ork(project, model, TEXTS)[1]
    assert numpy.allclose(numpy.linalg.norm(vectors, axis=1), 1, atol=1e-4)
    cosine = (vectors * expected).sum(axis=1).min()
    return cosine > LEAST_COSINE, f"least cosine {cosine:.7f}", reference.encode, None


def compare_scores(project, model):
    reference = CrossEncoder(model, device="cpu")

    def predict(texts, query=QUERIES[0]):
        return reference.predict([(query, text) for text in texts])

    error = max(abs(ork(project, model, TEXTS, query)[1] - predict(TEXTS, query)).max() for query in QUERIES)
    return error < MOST_SCORE_ERROR, f"largest difference {error:.7f}", predict, QUERIES[0]


def main():
    Project.ork = os.path.abspath(sys.argv[1])
    project = Project()
    # For the hub's address, the proxy and the certificates.
    project.env = {**os.environ, **project.env}
    all_match = True
    for model in sys.argv[2:] or MODELS:
        project.run("models", "pull", model)
        compare = compare_scores if model.startswith("cross-encoder/") else compare_vectors
        matches, figure, reference, query = compare(project, model)
        all_match &= matches
        loading = ork(project, model, ["a"], query)[0]
        ours = len(SHORT_TEXTS) / (ork(project, model, SHORT_TEXTS, query)[0] - loading)
        started = time.perf_counter()
        reference(SHORT_TEXTS)
        theirs = len(SHORT_TEXTS) / (time.perf_counter() - started)
        print(f"{model}: {'matches' if matches else 'DIFFERS'}, {figure}")
        print(f"  loads in {loading:.2f} s; {ours:.0f} short texts a second, reference {theirs:.0f}", flush=True)
    sys.exit(0 if all_match else 1)


if __name__ == "__main__":
    main()

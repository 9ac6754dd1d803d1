// Keeps long-term memory in a Chroma server (`chroma run`). Copy this file to ~/.orkeon-code/commands/, and set:
//   "Llm": { "EmbeddingModel": "..." },
//   "Orkeon": {
//     "Memory": { "Provider": "chroma" },
//     "Security": { "PermissionGate": { "Allow": ["fetch(localhost:8000)"] } }
//   }

const SERVER = "http://localhost:8000";
const COLLECTIONS = `${SERVER}/api/v2/tenants/default_tenant/databases/default_database/collections`;
const NAME = "ork-memory";

async function post<T>(path: string, body: object): Promise<T> {
  const headers = { "content-type": "application/json" };
  const reply = await fetch(COLLECTIONS + path, { method: "POST", headers, body: JSON.stringify(body) });
  if (!reply.ok) throw new Error(`Chroma answered ${reply.status}: ${await reply.text()}`);
  return await reply.json<T>();
}

/** The collection's path. It is made on first use, and holds the vectors of one model only. */
async function collection(model: string | undefined): Promise<string> {
  if (!model) throw new Error("Chroma searches by vectors: set Llm:EmbeddingModel");
  const { id, metadata } = await post<{ id: string; metadata: { model: string } }>("", {
    name: NAME,
    get_or_create: true,
    metadata: { model },
    configuration: { hnsw: { space: "cosine" } },
  });
  if (metadata.model !== model)
    throw new Error(
      `${NAME} holds vectors of ${metadata.model}, not ${model}; give the collection a new name`,
    );
  return `/${id}`;
}

const idIn = (scope: string, id: string) => JSON.stringify([scope, id]);

defineTool({
  name: "chroma_save",
  description: "Saves a long-term memory",
  schema: { type: "object", required: ["scope", "id", "text"] },
  async execute(input) {
    const { scope, model, embedding, ...entry } = input as unknown as Ork.MemorySave;
    await post(`${await collection(model)}/upsert`, {
      ids: [idIn(scope, entry.id)],
      documents: [entry.text],
      embeddings: [embedding],
      metadatas: [{ scope, entry: JSON.stringify(entry) }],
    });
  },
});

defineTool({
  name: "chroma_find",
  description: "Finds the long-term memories that are nearest to a vector",
  schema: { type: "object", required: ["scope", "limit"] },
  async execute(input) {
    const { scope, model, embedding, limit } = input as unknown as Ork.MemoryFind;
    type Rows = { metadatas: { entry: string }[]; embeddings: number[][] };
    const wanted = { where: { scope }, include: ["metadatas", "embeddings"] };
    // An empty query has no vector.
    const path = embedding ? await collection(model) : await existing();
    if (!path) return { entries: [] };
    const found = await post<Rows>(
      `${path}/${embedding ? "query" : "get"}`,
      embedding ? { ...wanted, query_embeddings: [embedding], n_results: limit } : { ...wanted, limit },
    );
    // A query's answer has one list for each vector asked about.
    const vectors = embedding ? found.embeddings.flat() : [];
    const entries = found.metadatas
      .flat()
      .map(({ entry }, place) => ({ ...JSON.parse(entry), model, embedding: vectors[place] }));
    return { entries };
  },
});

async function existing(): Promise<string | undefined> {
  const reply = await fetch(`${COLLECTIONS}/${NAME}`);
  if (reply.status === 404) return undefined;
  if (!reply.ok) throw new Error(`Chroma answered ${reply.status}: ${await reply.text()}`);
  return `/${(await reply.json<{ id: string }>()).id}`;
}

defineTool({
  name: "chroma_delete",
  description: "Deletes a long-term memory",
  schema: { type: "object", required: ["scope", "id"] },
  async execute({ scope, id }) {
    const path = await existing();
    if (!path) return { deleted: false };
    const { ids } = await post<{ ids: string[] }>(`${path}/get`, { ids: [idIn(String(scope), String(id))] });
    if (ids.length > 0) await post(`${path}/delete`, { ids });
    return { deleted: ids.length > 0 };
  },
});

// `rag`: the retrieval tools, under the names and in the letter case of the scripting API.

import { call } from "./bridge.ts";
import { checksOf } from "./errors.ts";

const check = checksOf("rag");

function inCamelCase(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(inCamelCase);
  if (typeof value !== "object" || value === null) return value;
  const rename = (key: string) => key.replace(/_(.)/g, (_, next: string) => next.toUpperCase());
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [rename(key), inCamelCase(part)]));
}

async function callTool<T>(name: string, input: object): Promise<T> {
  return inCamelCase(await call("tools.call", { name, input })) as T;
}

function searching(method: string, generate: boolean): Ork.Rag["query"] {
  return async (question, options = {}) => {
    const { collection, profile, topN } = check.object(method, options);
    check.need(method, question, typeof question === "string", "a question");
    const input = { question, collection, profile, top_k: topN, generate };
    const { answer, ...rest } = await callTool<Ork.RagAnswer & { answer: string }>("rag_search", input);
    return { ...rest, text: answer };
  };
}

export const rag: Ork.Rag = {
  async ingest(options) {
    const { chunkingStrategy, ...rest } = check.object("ingest", options);
    return await callTool("rag_ingest", { ...rest, chunking_strategy: chunkingStrategy });
  },
  retrieve: searching("retrieve", false),
  query: searching("query", true),
};

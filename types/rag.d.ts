// Retrieval over collections of documents.

declare namespace Ork {
  type RagProfile = "fast" | "balanced" | "quality" | "corrective" | "adaptive";

  interface IngestOptions {
    collection: string;
    /** Files, folders or globs. */
    sources: string | readonly string[];
    chunkingStrategy?: "recursive" | "sentence" | "structural" | "semantic";
    /** Takes unchanged files again too. */
    reindex?: boolean;
    /** Removes from the collection whatever these sources do not name. */
    prune?: boolean;
  }

  interface IngestReport {
    collection: string;
    /** The files that were new or had changed. */
    documentsLoaded: number;
    chunksCreated: number;
    chunksEmbedded: number;
    /** The chunks of unchanged files. */
    chunksSkipped: number;
    sourcesAdded: number;
    sourcesUnchanged: number;
    sourcesReingested: number;
    sourcesPruned: number;
    /** Binary, minified, huge or unreadable files. */
    sourcesSkipped: number;
    durationMs: number;
    /** The first hundred files that were skipped and sources that matched nothing, with the reasons. */
    errors: string[];
  }

  interface RagOptions {
    /** It may be left out while the project has only one. */
    collection?: string;
    profile?: RagProfile;
    /** Default: 5. */
    topN?: number;
  }

  interface Citation {
    /** `[1]`, `[2]` and so on, as the answer cites them. */
    marker: string;
    chunkId: string;
    /** The virtual path, or a web page's address. */
    sourceId: string;
    documentId: string;
    /** The start of `content`. */
    snippet: string;
    content: string;
    /** From 0 to 1. It orders one result's citations, and is no probability. */
    score: number;
    /** `text.slice(startOffset, endOffset)` is `content`, in the file as it was ingested. */
    startOffset: number;
    endOffset: number;
    line: number;
  }

  interface RagAnswer {
    text: string;
    citations: Citation[];
    /** Under `quality` and `corrective`: whether the model finds its answer borne out. */
    grounded?: boolean;
  }

  interface Rag {
    ingest(options: IngestOptions): Promise<IngestReport>;
    /** The passages alone: no chat model is called, and `text` is empty. */
    retrieve(question: string, options?: RagOptions): Promise<RagAnswer>;
    query(question: string, options?: RagOptions): Promise<RagAnswer>;
  }
}

declare var rag: Ork.Rag;

// Runs a crew file that the host has loaded with the entry transform (runtime/src/syntax/entry.rs).

export interface Entry {
  /** The file's own top-level `crew`, else the global one. */
  crew: unknown;
  /** The file's own top-level `result`, else the global one. */
  result: unknown;
  /** The last expression, unless the file has a top-level await; else the default export. */
  completion: unknown;
  topLevelAwait: boolean;
  assignsGlobalCrew: boolean;
}

export async function loadEntry(url: string): Promise<Entry> {
  const module: { __orkEntry(): Entry; default?: unknown } = await import(url);
  const entry = module.__orkEntry();
  const last = entry.topLevelAwait ? undefined : entry.completion;
  return { ...entry, completion: last === undefined ? module.default : last };
}

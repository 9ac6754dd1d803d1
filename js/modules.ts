// Runs a crew file that the host has loaded with the entry transform (runtime/src/syntax/entry.rs).

export interface Entry {
  /** The file's own top-level `crew`, else the global one. */
  crew: unknown;
  /** The file's own top-level `result`, else the global one. */
  result: unknown;
  /** The last expression, not awaited; else the default export. */
  completion: unknown;
  topLevelAwait: boolean;
  assignsGlobalCrew: boolean;
}

export async function loadEntry(url: string): Promise<Entry> {
  const module: { __orkEntry(): Entry; default?: unknown } = await import(url);
  const entry = module.__orkEntry();
  return entry.completion === undefined ? { ...entry, completion: module.default } : entry;
}

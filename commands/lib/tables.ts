// Showing lists.

/** Shows a table, or, with no rows, says `whenEmpty`. */
export function showRows(
  ctx: Ork.CommandContext,
  rows: readonly object[],
  whenEmpty: string,
  columns?: string[],
): void {
  if (rows.length === 0) ctx.writeLine(whenEmpty);
  else ctx.table(rows, columns);
}

// Adds up an evaluation's runs, and lays them out.

import { table } from "../console.ts";

function spread(values: number[]): Ork.EvalSpread {
  const sum = (terms: number[]) => terms.reduce((total, term) => total + term, 0);
  const sorted = values.toSorted((a, b) => a - b);
  const middle = sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1);
  const mean = sum(values) / values.length;
  const squares = sum(values.map((value) => (value - mean) ** 2));
  const deviation = sorted[0] === sorted.at(-1) ? 0 : Math.sqrt(squares / (values.length - 1));
  return { mean, deviation, median: sum(middle) / middle.length };
}

/** A figure that some run lacks is unknown, not low. */
function spreadIfKnown(values: (number | null)[]): Ork.EvalSpread | null {
  return values.every((value) => value !== null) ? spread(values) : null;
}

export function summarise(trials: Ork.EvalTrial[]): Omit<Ork.EvalRow, "case" | "profile" | "model"> {
  const passed = trials.filter((trial) => trial.passed).length;
  return {
    runs: trials.length,
    passed,
    errors: trials.filter((trial) => trial.error).length,
    passRate: passed / trials.length,
    seconds: spread(trials.map((trial) => trial.seconds)),
    tokens: spreadIfKnown(trials.map((trial) => trial.tokens)),
    cost: spreadIfKnown(trials.map((trial) => trial.cost)),
  };
}

function shown(figure: Ork.EvalSpread | null, digits: number): string {
  return figure ? `${figure.mean.toFixed(digits)} \u00b1 ${figure.deviation.toFixed(digits)}` : "-";
}

export function tableOf(rows: readonly Ork.EvalRow[]): string {
  const hasCases = rows.some((row) => row.case !== undefined);
  const hasModels = rows.some((row) => row.model !== undefined);
  const hasProfiles = !hasModels || rows.some((row) => row.profile !== rows[0]?.profile);
  const cells = (row: Ork.EvalRow) => ({
    ...(hasCases && { case: row.case ?? "(all)" }),
    ...(hasProfiles && { profile: row.profile }),
    ...(hasModels && { model: row.model }),
    runs: row.runs,
    // Rounded down, so that only a clean sheet shows as 100%.
    passed: `${Math.floor((row.passed * 100) / row.runs)}%`,
    "median s": row.seconds.median.toFixed(2),
    "mean s": shown(row.seconds, 2),
    tokens: shown(row.tokens, 0),
    "cost $": shown(row.cost, 5),
  });
  return table(rows.map(cells));
}

// Evaluation: `*.eval.ts` under `ork eval`, and the `eval` service.

/** The default export of a `*.eval.ts` file. Such a file also has `expect`. */
declare function defineSuite(suite: Ork.Suite): Ork.Suite;

declare namespace Ork {
  /** A run passes if it ends well and passes every check: the suite's, then its case's. */
  interface EvalChecks {
    /** Fails the run by throwing, or by giving `false` or `null`. */
    check?(outcome: EvalOutcome): unknown;
    /** Statements about the output, each of which a model must find true. */
    judge?: string | readonly string[];
  }

  interface Suite extends EvalChecks {
    /** A crew's name, or a path from the suite's folder. Default: the `crew.ork.ts` in that folder. */
    crew?: string;
    cases: readonly EvalCase[];
    /** For each case on each profile. Default: 3. */
    runs?: number;
    /** Each is used wherever the crew names no profile. Default: the session's. */
    profiles?: readonly string[];
    /** Each is tried on each profile, in the place of the profile's own model. */
    models?: readonly string[];
    /** One judge for all profiles, so that their rates compare. Default: the session's. */
    judgeProfile?: string;
    /** For one run. */
    timeout?: Duration;
  }

  interface EvalCase extends EvalChecks {
    name: string;
    /** The crew's `inputs`. */
    inputs?: unknown;
    /** Fills `{KEY}` in a declarative crew's tasks. */
    variables?: Record<string, string>;
    /** Goes straight to the model, and no crew runs. */
    prompt?: string;
    /** Comes before each run, and is not timed. All runs share one workspace. */
    before?(): unknown;
  }

  interface EvalUse {
    seconds: number;
    /** Null if the server reported none. */
    tokens: number | null;
    /** Dollars. Null if a model had no price. */
    cost: number | null;
  }

  interface EvalOutcome extends EvalUse {
    /** The crew's answer, as text. */
    output: string;
    /** What `ork run` would print as `result`. */
    result: unknown;
    inputs: unknown;
  }

  interface EvalTrial extends EvalUse {
    passed: boolean;
    /** Its first 2,000 characters. */
    output: string;
    /** Why the run failed. */
    reason?: string;
    /** The crew or the judge failed, not a check. */
    error?: true;
  }

  interface EvalSpread {
    mean: number;
    /** The sample's standard deviation. Zero for one run. */
    deviation: number;
    median: number;
  }

  interface EvalRow {
    /** Missing from a total. */
    case?: string;
    profile: string;
    model?: string;
    runs: number;
    passed: number;
    errors: number;
    /** From 0 to 1. */
    passRate: number;
    seconds: EvalSpread;
    tokens: EvalSpread | null;
    cost: EvalSpread | null;
  }

  interface EvalReport {
    cases: (EvalRow & { trials: EvalTrial[] })[];
    /** One for each profile and model. */
    totals: EvalRow[];
  }

  interface Evaluation {
    /** Here a suite's `crew` is a name, never a path. */
    run(suite: Suite): Promise<EvalReport>;
    table(rows: readonly EvalRow[]): string;
  }
}

// The design rules that each batch applies or waives, unless the pack has `design.rules` of its own.

export const DESIGN_RULES: Record<string, string> = {
  "DDD-01": "Names come from the spec's vocabulary.",
  "DDD-02": "Each business rule has one owner in the code.",
  "DDD-03": "A value with rules of its own is a type, not a bare string or number.",
  "DDD-04": "An object cannot be made in an invalid state.",
  "DDD-05": "State changes through operations that are named for their intent.",
  "DDD-06": "What must stay consistent is changed together, through one entry point.",
  "DDD-07": "Separate aggregates refer to each other by id.",
  "DDD-08": "The domain does no I/O, and is given the time and random values.",
  "DDD-09": "The domain imports no framework or adapter.",
  "DDD-10": "A business refusal is an error that names its rule.",
  "DDD-11": "What exists is reused before anything is added.",
  "APP-01": "A use case only loads, calls the domain and saves.",
  "APP-02": "An adapter only translates, and decides nothing.",
  "APP-03": "The outside world is reached through ports that the application owns.",
  "APP-04": "Input is checked once, where it enters.",
  "APP-05": "Each limit and constant is defined once.",
  "PERF-01": "The number of I/O calls does not grow with the data.",
};

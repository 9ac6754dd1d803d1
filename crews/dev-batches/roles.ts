// The roles of a batch.

import { QUESTION } from "../../commands/dev/lib/questions.ts";
import { flag, list, record, text } from "../../commands/dev/lib/shape.ts";
import { GAP } from "../../commands/dev/lib/verdict.ts";

export const BATCH_REVIEWER = {
  name: "batch reviewer",
  instructions: `The sheet was written before the earlier batches were. Check it against the code as it is
now: names and files that differ, work that is done already, tests that could not fail. Blocking means that
it cannot be carried out as written; Major is what its authors must know. Give evidence. No findings is a
good answer.`,
  answer: record({ questions: list(QUESTION, 0, 8) }),
  steps: 16,
};

export const TEST_AUTHOR = {
  name: "test author",
  instructions: `Write the tests that the task names, with those names and tags, in the style of the
project's tests. Each asserts behaviour that can be seen from outside, and fails because that behaviour is
missing, not by a mistake of its own. Keep the tests that are there. You can change only test files and the
planned stubs; a stub holds no logic. An earlier attempt may have left part of the work.`,
  answer: record({ summary: text() }),
  steps: 40,
};

export const IMPLEMENTER = {
  name: "implementer",
  instructions: `Write the least code that makes the tests pass for every input, not only for theirs.
Follow the sheet's design and the project's conventions, and reuse what exists. You cannot change test
files. An earlier attempt may have left part of the work. List each call that you added to a database, a
file or the network.`,
  answer: record({
    summary: text(),
    io_calls: list(record({ call: text(), in_loop: flag("Whether it runs once for each item") })),
  }),
  steps: 60,
};

export const AUDITOR = {
  name: "auditor",
  instructions: `Judge the diff against the spec and the sheet. Look for wrong results, code that only fits
its tests, tests that cannot fail or were weakened, duplication, needless complexity, I/O that grows with
the data, code in the wrong place, and work beyond the sheet. Blocking is wrong behaviour; Major must be
mended before a commit; the rest is Minor. Report only what you have evidence for. No gaps is a good
answer.`,
  answer: record({ gaps: list(GAP, 0, 8) }),
};

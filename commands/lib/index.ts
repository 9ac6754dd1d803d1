// `ork:lib`: what the built-in commands share. Users' scripts may import it too.

export { findAgents } from "./agents.ts";
export { compact, transcript } from "./compaction.ts";
export { findFiles, frontMatter, readIfThere } from "./files.ts";
export { git, quote, shell } from "./shell.ts";
export { findSkills } from "./skills.ts";
export { lastAnswer, showAnswer, startTurn } from "./turns.ts";

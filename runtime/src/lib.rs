//! Runs TypeScript in supervised worker processes. Knows nothing of models, tools or terminals.

mod fault;

pub use fault::Fault;

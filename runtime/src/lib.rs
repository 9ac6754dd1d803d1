//! Runs TypeScript in supervised worker processes. Knows nothing of models, tools or terminals.
//!
//! The host holds a [`Worker`]; the child process runs [`worker::main`]. They share one channel.

mod engine;
mod fault;
mod frame;
pub mod front_matter;
mod limits;
mod module;
mod supervisor;
pub mod syntax;
mod timers;
pub mod worker;

pub use engine::{NAME as ENGINE, build_image};
pub use fault::Fault;
pub use frame::{Frame, Kind as FrameKind};
pub use limits::Limits;
pub use module::{Import, ImportRequest, Language};
pub use supervisor::{Debt, Incoming, Passage, Responder, Worker};

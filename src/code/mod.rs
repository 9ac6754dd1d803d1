//! The code index. Each file is reduced to its own [`facts`], which are cached; a [`Graph`] links
//! them when a query asks. Nothing here knows the gate: whoever asks says which files may be seen.

mod bounded;
mod declaration;
pub mod digest;
pub mod document;
pub mod ensure;
mod extract;
pub mod facts;
mod grammar;
mod graph;
mod imports;
mod index;
mod language;
mod line_ends;
mod links;
mod markdown;
mod modules;
mod resolve;
pub mod scan;
pub mod search;
pub mod selector;
mod snapshot;
pub mod source;
mod store;
pub mod structural;

pub use bounded::Stopped;
pub use graph::Graph;
pub use index::{Index, Session};
pub use language::Language;
pub use links::{Direction, Edge, Reached};
pub use snapshot::Id;

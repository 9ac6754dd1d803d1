//! The host: it holds the keys, the files and the network, and runs no JavaScript.

pub mod act;
pub mod caller;
pub mod calls;
pub mod cli;
pub mod console;
pub mod gate;
pub mod hooks;
pub mod host;
pub mod llm;
pub mod mounts;
pub mod repl;
pub mod scripts;
pub mod session;
pub mod settings;
pub mod store;
pub mod tools;

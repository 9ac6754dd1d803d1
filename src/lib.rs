//! The host: it holds the keys, the files and the network, and runs no JavaScript.

pub mod act;
pub mod budget;
pub mod caller;
pub mod calls;
pub mod cli;
pub mod console;
pub mod disk;
pub mod gate;
pub mod hooks;
pub mod host;
pub mod llm;
pub mod mounts;
pub mod net;
pub mod repl;
pub mod schema;
pub mod scripts;
pub mod session;
pub mod settings;
pub mod shell;
pub mod store;
pub mod tools;
pub mod words;

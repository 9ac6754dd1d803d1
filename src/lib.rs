//! The host: it holds the keys, the files and the network, and runs no JavaScript.
//!
//! The modules are listed from the bottom up. Each uses only those above it in this file, which
//! tests/it/architecture.rs checks.

pub mod words;

pub mod names;

pub mod disk;

pub mod net;

pub mod schema;

pub mod caller;

pub mod budget;

pub mod settings;

pub mod privacy;

pub mod logs;

pub mod telemetry;

pub mod store;

pub mod keys;

pub mod console;

pub mod audit;

pub mod quota;

pub mod mounts;

pub mod code;

pub mod journal;

pub mod inference;

pub mod llm;

pub mod session;

pub mod bash;

pub mod gate;

pub mod shell;

pub mod hooks;

pub mod speech;

pub mod services;

pub mod mcp;

pub mod knowledge;

pub mod tools;

pub mod scripts;

pub mod runs;

pub mod host;

pub mod act;

pub mod calls;

pub mod serve;

pub mod repl;

pub mod cli;

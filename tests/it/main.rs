//! Every test, in one binary, because each binary links an engine. They drive the real `ork`.

#![expect(clippy::disallowed_methods, reason = "tests act as the user does")]

mod a2a;
mod act;
mod architecture;
mod audit;
mod channel;
mod chaos;
mod cli;
mod code;
mod commands;
mod confinement;
mod declarative;
mod dev;
mod dialects;
mod dlp;
mod docs;
mod encryption;
mod eval;
mod files;
mod gate;
mod hooks;
mod inference;
mod mcp;
mod memory;
mod models;
mod newcomer;
mod properties;
mod quotas;
mod real_model;
mod reload;
mod retrieval;
mod runs;
mod runtime;
mod secrets;
mod serve;
mod sessions;
mod settings;
mod shell;
mod shortage;
mod speech;
mod support;
mod telemetry;
mod terminal;
mod typescript;
mod web;

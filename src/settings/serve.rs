//! The `Orkeon:Serve` section.

use std::time::Duration;

use super::values::{HttpUrl, Timeout, section};

section! {
    Serve {
        /// What is served when the command line names nothing.
        commands: Vec<String>,
        tools: Vec<String>,
        crews: Vec<String>,
        /// A port, or an address and a port.
        listen: String = "127.0.0.1:7420".into(),
        /// The variable that holds the token. When it is not set, one is made and shown.
        token_env_var: String = "ORK_SERVE_TOKEN".into(),
        /// Where callers reach the server, when that is through a proxy.
        public_url: Option<HttpUrl>,
        /// Further names that the `Host` header may hold.
        allowed_hosts: Vec<String>,
        max_request_bytes: usize = 4 << 20,
        /// Never more than half of the files that the process may open.
        max_connections: usize = 16_384,
        /// How long a request's headers may take, and a connection may be idle.
        header_timeout: Timeout = Timeout(Duration::from_secs(30)),
        /// How many crews run at once, and how many commands and tools.
        max_concurrent_runs: usize = 8,
        /// How many may wait for their turn, before callers are refused.
        max_waiting_runs: usize = 10_000,
        /// How long running work may take to end after SIGTERM.
        drain_timeout: Timeout = Timeout(Duration::from_secs(30)),
    }
}

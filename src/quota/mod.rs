//! The user's quotas, which all processes on one store share: tool calls a minute, and what models use.
//!
//! Each is a table of numbered rows. A process reads the last number, then what has been used, and
//! takes the next number. If another took that first, it reads again. So no two decide on the same
//! reading, with no lock and no transaction. A row carries a random `claim`, by which a statement
//! that is sent twice knows its own row.

mod spending;
mod tool_rates;

pub use spending::{Amount, Estimate, Hold, Refusal, RunId, Spending};
pub use tool_rates::ToolRates;

fn new_claim() -> i64 {
    fastrand::i64(1..1 << 53)
}

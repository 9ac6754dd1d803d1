//! Every write to stdout, so that output which is lost is never taken for a success.

use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio_util::sync::CancellationToken;

/// Work that ends this soon after its reader, as in `ork -p /help | head`, keeps its exit code.
const GRACE: Duration = Duration::from_secs(2);

static FAILURE: OnceLock<Errno> = OnceLock::new();
static READER_GONE: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

pub fn write(text: &str) {
    let out = std::io::stdout().lock();
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match rustix::io::write(&out, rest) {
            Ok(count) => rest = &rest[count..],
            Err(Errno::INTR) => {}
            // Whoever shares the pipe has made it non-blocking.
            Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&out, PollFlags::OUT)], None),
            Err(Errno::PIPE) => return READER_GONE.cancel(),
            Err(other) => {
                FAILURE.get_or_init(|| other);
                return;
            }
        }
    }
}

/// The first, such as a full disk. A reader that has gone is none.
pub fn failure() -> Option<std::io::Error> {
    FAILURE.get().map(|errno| (*errno).into())
}

/// Resolves once nobody reads what is still being written.
pub async fn unread() {
    READER_GONE.cancelled().await;
    tokio::time::sleep(GRACE).await;
}

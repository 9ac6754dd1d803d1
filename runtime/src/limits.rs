//! The limits that bind one worker, and the errors that name them.

use std::time::Duration;

use crate::Fault;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// The settings section that these came from, for messages.
    pub section: &'static str,
    /// Wall time of one command or crew. The host keeps this clock, because it knows of questions.
    pub execution: Duration,
    /// How long JavaScript may run without waiting on the host.
    pub busy: Duration,
    /// Counted above an idle worker.
    pub memory_bytes: u64,
}

impl Limits {
    pub fn out_of_time(&self) -> Fault {
        self.exceeded(format!("ran for more than {:?}", self.execution), "ExecutionTimeout")
    }

    pub fn too_busy(&self) -> Fault {
        self.exceeded(format!("computed for {:?} without a pause", self.busy), "BusyTimeout")
    }

    pub fn out_of_memory(&self) -> Fault {
        let mib = self.memory_bytes.div_ceil(1 << 20);
        self.exceeded(format!("needed more memory than it may have ({mib} MiB)"), "MemoryLimitBytes")
    }

    fn exceeded(&self, what: String, key: &str) -> Fault {
        let message = format!("the script {what} and was stopped; the limit is {}:{key}", self.section);
        Fault::new(Fault::LIMIT, message)
    }

    /// An allocation that the memory limit refused is an ordinary error to the engine.
    pub(crate) fn explain(&self, fault: Fault) -> Fault {
        let from_engine = matches!(fault.name.as_str(), "RangeError" | "InternalError");
        if (from_engine && speaks_of_memory(&fault.message)) || crate::engine::is_mute_refusal(&fault) {
            return Fault { stack: fault.stack, ..self.out_of_memory() };
        }
        fault
    }
}

/// Recognises how V8, QuickJS, C++ and Rust say that they ran out of memory.
pub(crate) fn speaks_of_memory(text: &str) -> bool {
    let signs = [
        "out of memory",
        " oom",
        "allocation failed",
        "allocate memory",
        "memory allocation",
        "bad_alloc",
        "invalid size",
        "unable to grow",
        "enomem",
    ];
    let text = text.to_lowercase();
    signs.iter().any(|sign| text.contains(sign))
}

//! The wording of everything that is not part of an answer.

use super::style::{self, CYAN, DIM, RED, YELLOW, paint, safe};
use super::{Event, Level, Progress};
use crate::words::{brief, count};

const SHOWN_DIFF_LINES: usize = 40;

/// Whole lines, made safe, that fit `width` where that loses nothing of weight.
pub fn aside(event: &Event, label: &str, width: usize) -> Option<String> {
    let text = match *event {
        Event::Notice(Level::Debug, _) => return None,
        Event::Notice(Level::Info, text) => paint(DIM, &safe(text)),
        Event::Notice(Level::Warn, text) => format!("{} {}", paint(YELLOW, "Warning:"), safe(text)),
        Event::Notice(Level::Error, text) => format!("{} {}", paint(RED, "Error:"), safe(text)),
        Event::ToolCall { name, subject, .. } => {
            let room = width.saturating_sub(label.len() + name.len() + 4).max(12);
            format!("{} {}", paint(CYAN, &format!("• {}", safe(name))), brief(&safe(subject), room))
        }
        Event::ToolResult { ok: false, output, .. } => {
            paint(RED, &format!("  {}", brief(&safe(output), 600)))
        }
        Event::ToolResult { diff: Some(diff), .. } => {
            let diff = safe(diff);
            let mut lines: Vec<_> = diff.lines().skip(2).map(String::from).collect();
            let hidden = lines.split_off(lines.len().min(SHOWN_DIFF_LINES)).len();
            lines.extend((hidden > 0).then(|| format!("… and {}", count(hidden, "more line"))));
            style::diff(&lines.join("\n"))
        }
        _ => return None,
    };
    Some(text.lines().map(|line| format!("{label}{line}\n")).collect())
}

pub fn progress(progress: &Progress) -> String {
    let label = brief(&safe(&progress.label), 200);
    match (progress.step, progress.total) {
        (Some(step), Some(total)) => format!("{label} {step}/{total}"),
        (Some(step @ 1..), None) => format!("{label} {step}"),
        _ => label,
    }
}

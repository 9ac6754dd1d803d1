//! How a question is worded, and how a typed line answers it.

use super::style::{self, BOLD, DIM, YELLOW, paint, safe, visible};
use super::{Answer, Approval, Detail, Question};

pub enum Reading {
    Answer(Answer),
    BackedOut,
    /// What to say before asking again.
    Unclear(&'static str),
}

impl Question {
    /// Whole lines.
    pub fn wording(&self, label: &str) -> String {
        let heading = |message: &str| format!("{label}{}", paint(BOLD, &safe(message)));
        match self {
            Self::Text { message, default: Some(default), secret: false } => {
                let (list, last) = message.split_at(message.rfind('\n').map_or(0, |end| end + 1));
                format!("{}{} [{}]\n", safe(list), heading(last), safe(default))
            }
            Self::Text { message, .. } => heading(message) + "\n",
            Self::Confirm { message, default } => {
                format!("{} [{}]\n", heading(message), if *default { "Y/n" } else { "y/N" })
            }
            Self::Select { message, choices, default, several } => {
                let width =
                    choices.iter().map(|choice| choice.label.chars().count()).max().unwrap_or(0).min(30);
                let digits = choices.len().to_string().len();
                let rows = choices.iter().enumerate().map(|(place, choice)| {
                    let mark = if Some(place) == *default { '*' } else { ' ' };
                    format!(
                        " {mark}{:>digits$}. {:width$}  {}",
                        place + 1,
                        safe(&choice.label),
                        choice.description.as_deref().map_or(String::new(), |about| paint(DIM, &safe(about)))
                    )
                    .trim_end()
                    .to_owned()
                        + "\n"
                });
                format!(
                    "{}{}\n{}",
                    heading(message),
                    if *several { " (one or more)" } else { "" },
                    rows.collect::<String>()
                )
            }
            Self::Approval { tool, reason, detail, always } => {
                let detail = match detail {
                    Detail::Diff(diff) => style::diff(&visible(diff)),
                    // The margin shows each line, however blank.
                    Detail::Text(text) => visible(text).lines().map(|line| format!("  │ {line}\n")).collect(),
                };
                let lasting = always.as_ref().map_or(String::new(), |rule| {
                    format!("  s  for this session\n  a  always: {}\n", visible(rule).replace('\n', "\\n"))
                });
                let title = paint(YELLOW, &format!("Allow {}?", visible(tool)));
                format!(
                    "{label}{title} {}\n{detail}  y  once\n{lasting}  n  no, or `n` and a reason\n",
                    paint(DIM, &visible(reason))
                )
            }
        }
    }

    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Text { secret: true, .. })
    }

    pub fn read(&self, line: &str) -> Reading {
        let (word, rest) = line.trim().split_once([' ', ',', ':']).unwrap_or((line.trim(), ""));
        let word = word.to_lowercase();
        Reading::Answer(match (self, word.as_str(), rest.trim()) {
            (Self::Text { default: Some(default), .. }, ..) if line.is_empty() => {
                Answer::Text(default.clone())
            }
            (Self::Text { .. }, ..) => Answer::Text(line.into()),
            (Self::Confirm { default, .. }, "", "") => Answer::Confirm(*default),
            (Self::Confirm { .. }, "y" | "yes" | "n" | "no", "") => Answer::Confirm(word.starts_with('y')),
            (Self::Confirm { .. }, ..) => return Reading::Unclear("Answer y or n."),
            (Self::Select { default: Some(default), .. }, "", "") => Answer::Select(vec![*default]),
            (Self::Select { .. }, "", "") => return Reading::BackedOut,
            (Self::Select { choices, several, .. }, ..) => {
                let place = |word: &str| {
                    let named =
                        choices.iter().position(|choice| choice.label.eq_ignore_ascii_case(word.trim()));
                    word.trim()
                        .parse::<usize>()
                        .ok()
                        .and_then(|number| number.checked_sub(1))
                        .filter(|place| *place < choices.len())
                        .or(named)
                };
                let each = || {
                    line.split([',', ' '])
                        .filter(|word| !word.is_empty())
                        .map(place)
                        .collect::<Option<Vec<_>>>()
                        .filter(|_| *several)
                };
                let Some(places) = place(line).map(|place| vec![place]).or_else(each) else {
                    return Reading::Unclear("Answer with a number from the list.");
                };
                Answer::Select(places)
            }
            (Self::Approval { .. }, "y" | "yes", "") => Answer::Approval(Approval::Once),
            (Self::Approval { always: Some(_), .. }, "s" | "session", "") => {
                Answer::Approval(Approval::Session)
            }
            (Self::Approval { always: Some(_), .. }, "a" | "always", "") => {
                Answer::Approval(Approval::Always)
            }
            (Self::Approval { .. }, "n" | "no", reason) => {
                Answer::Approval(Approval::No { reason: (!reason.is_empty()).then(|| reason.into()) })
            }
            (Self::Approval { .. }, ..) => return Reading::Unclear("Answer with one of the letters above."),
        })
    }
}

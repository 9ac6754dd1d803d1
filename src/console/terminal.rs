//! The REPL's console. Finished lines scroll; below them, while a command runs, a live area shows
//! the unfinished line, a spinner and what is being typed. At the prompt, lines go through rustyline.

use std::collections::HashMap;
use std::io::stdout;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use unicode_width::UnicodeWidthChar;

use super::keys::{Key, Keyboard};
use super::markdown::Markdown;
use super::question::Reading;
use super::style::{self, DIM, paint, safe};
use super::{Answer, Console, Event, Question, fold, lines, output};
use crate::caller::Caller;

const FRAME: Duration = Duration::from_millis(80);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// Of an unfinished line, only the end is live.
const LIVE_ROWS: usize = 8;

#[derive(Default)]
pub struct Terminal {
    screen: Mutex<Screen>,
    asking: tokio::sync::Mutex<()>,
}

/// What the user did while a command ran.
pub enum Entered {
    Line(String),
    Cancel,
}

#[derive(Default)]
struct Screen {
    /// Set while rustyline shows its prompt.
    printer: Option<std::sync::mpsc::Sender<String>>,
    busy_since: Option<Instant>,
    /// By label: the foreground's is empty.
    streams: HashMap<String, Stream>,
    /// The width of each row of the live area, as it was drawn.
    live: Vec<usize>,
    drawn: Option<Instant>,
    activity: String,
    /// What the spinner says while the model thinks.
    verb: Option<String>,
    tokens: u64,
    typed: String,
    typed_since: Option<Instant>,
    question: Option<Open>,
}

#[derive(Default)]
struct Stream {
    unfinished: String,
    /// `None` for a command's plain text.
    markdown: Option<Markdown>,
}

struct Open {
    question: Question,
    since: Instant,
    answer: oneshot::Sender<Option<Answer>>,
}

fn size() -> (usize, usize) {
    let size = rustix::termios::tcgetwinsize(stdout()).ok().filter(|size| size.ws_col > 0);
    size.map_or((80, 24), |size| (usize::from(size.ws_col).max(8), usize::from(size.ws_row).max(4)))
}

/// The last `count` rows that `text` fills, each with its width. One cell is left free, so that none wraps.
fn last_rows(text: &str, width: usize, count: usize) -> Vec<(String, usize)> {
    let mut rows = vec![(String::new(), 0)];
    for found in text[text.floor_char_boundary(text.len().saturating_sub(1 << 14))..].chars() {
        let found = if found.is_control() { ' ' } else { found };
        let cells = found.width().unwrap_or(0);
        if rows.last().is_some_and(|(_, used)| used + cells >= width) {
            rows.push((String::new(), 0));
        }
        if let Some((row, used)) = rows.last_mut() {
            row.push(found);
            *used += cells;
        }
    }
    rows.split_off(rows.len().saturating_sub(count))
}

impl Screen {
    /// Scrolls `lines` in above the live area, and draws that anew.
    fn print(&mut self, lines: &str) {
        if let Some(printer) = &self.printer {
            return drop(
                Some(lines).filter(|lines| !lines.is_empty()).map(|lines| printer.send(lines.into())),
            );
        }
        let (width, height) = size();
        // A pane that has shrunk has wrapped the rows.
        let taken: usize = self.live.drain(..).map(|cells| cells.div_ceil(width).max(1)).sum();
        let mut out = match taken {
            0 => String::new(),
            1 => "\r\x1b[J".into(),
            _ => format!("\r\x1b[{}A\x1b[J", taken - 1),
        };
        let rows = self.live_rows(width, height);
        out += lines;
        out += &rows.iter().map(|(row, _)| row.as_str()).collect::<Vec<_>>().join("\n");
        (self.live, self.drawn) = (rows.into_iter().map(|(_, cells)| cells).collect(), Some(Instant::now()));
        output::write(&out);
    }

    fn live_rows(&self, width: usize, height: usize) -> Vec<(String, usize)> {
        let Some(elapsed) = self.busy_since.map(|since| since.elapsed()) else { return Vec::new() };
        if let Some(open) = &self.question {
            return last_rows(
                &format!("? {}", if open.question.is_secret() { "" } else { &self.typed }),
                width,
                2,
            );
        }
        let unfinished =
            self.streams.get("").map(|stream| &stream.unfinished).filter(|text| !text.is_empty());
        let mut rows =
            unfinished.map_or(Vec::new(), |text| last_rows(text, width, LIVE_ROWS.min(height - 3)));
        if elapsed >= FRAME {
            let tokens = if self.tokens > 0 { format!(" · {} tokens", self.tokens) } else { String::new() };
            let spinner = SPINNER[(elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
            let status = format!("{spinner} {}s{tokens} {}", elapsed.as_secs(), self.activity);
            rows.extend(
                last_rows(&status, width, usize::MAX)
                    .into_iter()
                    .take(1)
                    .map(|(row, cells)| (paint(DIM, &row), cells)),
            );
        }
        rows.extend(
            last_rows(&format!("» {}", self.typed), width, 2).into_iter().filter(|_| !self.typed.is_empty()),
        );
        rows
    }

    /// Adds text to a stream, and returns the lines that it finishes.
    fn add(&mut self, label: &str, text: &str, is_markdown: bool) -> String {
        let differs = self.streams.get(label).is_some_and(|stream| stream.markdown.is_some() != is_markdown);
        let mut lines = if differs { self.close(label) } else { String::new() };
        let stream = self
            .streams
            .entry(label.into())
            .or_insert_with(|| Stream { markdown: is_markdown.then(Markdown::default), ..Stream::default() });
        let text = safe(text);
        let mut width = None;
        for piece in text.split_inclusive('\n') {
            stream.unfinished += piece;
            if piece.ends_with('\n') {
                let line = std::mem::take(&mut stream.unfinished);
                let line = line.trim_end_matches(['\r', '\n']);
                let width = *width.get_or_insert_with(|| size().0.saturating_sub(label.len()));
                let shown = match &mut stream.markdown {
                    Some(markdown) => markdown.render(line, width),
                    None => fold::row(line, width),
                };
                lines += &format!("{label}{shown}\n");
            }
        }
        lines
    }

    fn close(&mut self, label: &str) -> String {
        let open = self
            .streams
            .get(label)
            .filter(|stream| !stream.unfinished.is_empty())
            .map(|stream| stream.markdown.is_some());
        let rest = open.map_or(String::new(), |is_markdown| self.add(label, "\n", is_markdown));
        self.streams.remove(label);
        rest
    }

    /// False if the line is no answer: there is no question, or the line was begun before it.
    fn answer(&mut self, line: &str, begun: Instant) -> bool {
        let is_command =
            |open: &Open| line.starts_with('/') && !matches!(open.question, Question::Text { .. });
        let Some(open) = self.question.take_if(|open| begun >= open.since && !is_command(open)) else {
            return false;
        };
        let echo = if self.busy_since.is_some() {
            format!("? {}\n", if open.question.is_secret() { "".into() } else { safe(line) })
        } else {
            String::new()
        };
        match open.question.read(line) {
            Reading::Answer(answer) => drop(open.answer.send(Some(answer))),
            Reading::BackedOut => drop(open.answer.send(None)),
            Reading::Unclear(advice) => {
                self.question = Some(open);
                self.print(&format!("{echo}{advice}\n"));
                return true;
            }
        }
        self.print(&echo);
        true
    }

    fn press(&mut self, key: Key) -> Option<Entered> {
        match key {
            Key::Text(text) => {
                self.typed_since.get_or_insert_with(Instant::now);
                self.typed += &text;
            }
            Key::Backspace => drop(self.typed.pop()),
            Key::ClearLine => self.typed.clear(),
            Key::Cancel => return Some(Entered::Cancel),
            Key::Enter => {
                let line = std::mem::take(&mut self.typed);
                let begun = self.typed_since.take().unwrap_or_else(Instant::now);
                return (!self.answer(&line, begun) && !line.trim().is_empty())
                    .then_some(Entered::Line(line));
            }
        }
        self.typed_since = self.typed_since.filter(|_| !self.typed.is_empty());
        None
    }
}

impl Terminal {
    /// While the prompt is up, lines are sent to `printer`.
    pub fn hand_over(&self, printer: Option<std::sync::mpsc::Sender<String>>) {
        self.screen.lock().printer = printer;
    }

    /// Picks the spinner's word from a list with commas.
    pub fn set_verbs(&self, verbs: &str) {
        let verbs: Vec<_> = verbs.split(',').map(str::trim).filter(|verb| !verb.is_empty()).collect();
        self.screen.lock().verb = fastrand::choice(verbs).map(|verb| safe(verb).into());
    }

    pub fn is_asking(&self) -> bool {
        self.screen.lock().question.is_some()
    }

    /// Offers a line from the prompt to a background ticket's question.
    pub fn answer(&self, line: &str, begun: Instant) -> bool {
        self.screen.lock().answer(line, begun)
    }

    /// Shows the live area until `work` is done. Also returns what was typed and not entered.
    pub async fn attend<T>(
        &self,
        work: impl Future<Output = T>,
        mut entered: impl FnMut(Entered),
    ) -> (T, String) {
        let mut keyboard = Keyboard::open().ok();
        let mut frames = tokio::time::interval_at((Instant::now() + FRAME).into(), FRAME);
        frames.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        self.screen.lock().busy_since = Some(Instant::now());
        tokio::pin!(work);
        let done = loop {
            tokio::select! {
                done = &mut work => break done,
                _ = frames.tick() => {}
                keys = async { keyboard.as_mut()?.next().await }, if keyboard.is_some() => {
                    keyboard.take_if(|_| keys.is_none());
                    for key in keys.into_iter().flatten() {
                        let pressed = self.screen.lock().press(key);
                        pressed.into_iter().for_each(&mut entered);
                    }
                }
            }
            self.screen.lock().print("");
        };
        let mut screen = self.screen.lock();
        let rest = screen.close("");
        let typed = std::mem::take(&mut screen.typed);
        (screen.busy_since, screen.typed_since, screen.tokens, screen.activity) =
            (None, None, 0, String::new());
        screen.print(&rest);
        (done, typed)
    }
}

impl Console for Terminal {
    fn show(&self, caller: &Caller, event: Event<'_>) {
        let screen = &mut *self.screen.lock();
        let label = caller.label();
        let activity = match event {
            Event::ReplyStart | Event::Reasoning(_) => {
                Some(screen.verb.as_deref().unwrap_or("thinking").into())
            }
            Event::Delta(_) | Event::ToolResult { .. } => Some(String::new()),
            Event::ToolCall { name, .. } => Some(safe(name).into()),
            Event::Progress(progress) => {
                Some(if progress.done { String::new() } else { lines::progress(progress) })
            }
            _ => None,
        };
        if let Some(activity) = activity.filter(|_| label.is_empty()) {
            screen.activity = activity;
        }
        let lines = match event {
            // What a background command writes has no live area to wait in.
            Event::Text(text) if screen.busy_since.is_none() => {
                screen.add(&label, text, false) + &screen.close(&label)
            }
            Event::Text(text) => screen.add(&label, text, false),
            Event::Delta(text) => screen.add(&label, text, true),
            Event::Markdown(text) => {
                screen.close(&label) + &screen.add(&label, text, true) + &screen.close(&label)
            }
            Event::Diff(text) => screen.close(&label) + &style::diff(&safe(text)),
            Event::ReplyEnd { tokens } => {
                screen.tokens += tokens.filter(|_| label.is_empty()).unwrap_or(0);
                screen.close(&label)
            }
            Event::Progress(progress) if progress.done => {
                paint(DIM, &format!("{label}{} done", lines::progress(progress))) + "\n"
            }
            Event::Clear => "\x1b[H\x1b[2J".into(),
            Event::Notice(..) => lines::aside(&event, &label, size().0)
                .map_or(String::new(), |notice| textwrap::fill(&notice, fold::options(size().0))),
            other => lines::aside(&other, &label, size().0).unwrap_or_default(),
        };
        if !lines.is_empty() || screen.drawn.is_none_or(|drawn| drawn.elapsed() > FRAME / 4) {
            screen.print(&lines);
        }
    }

    fn interactive(&self) -> bool {
        true
    }

    fn streams(&self) -> bool {
        true
    }

    fn ask<'a>(&'a self, caller: &'a Caller, question: Question) -> BoxFuture<'a, Option<Answer>> {
        let ask = async move {
            let _turn = self.asking.lock().await;
            let (answer, answered) = oneshot::channel();
            let _asked = Asked::begin(self);
            {
                let mut screen = self.screen.lock();
                let wording = screen.close("") + &question.wording(&caller.label());
                screen.question = Some(Open { question, since: Instant::now(), answer });
                screen.print(&wording);
            }
            answered.await.ok().flatten()
        };
        ask.boxed()
    }
}

/// Sets aside what was being typed, which is no answer, until the question is over.
struct Asked<'a>(&'a Terminal, String);

impl<'a> Asked<'a> {
    fn begin(terminal: &'a Terminal) -> Self {
        let mut screen = terminal.screen.lock();
        screen.typed_since = None;
        Self(terminal, std::mem::take(&mut screen.typed))
    }
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        let mut screen = self.0.screen.lock();
        if screen.question.take().is_some() {
            screen.typed.clear();
        }
        screen.typed.insert_str(0, &self.1);
        screen.typed_since = (!screen.typed.is_empty()).then(Instant::now);
    }
}

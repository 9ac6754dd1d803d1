//! rustyline, on a thread of its own, so that tickets and reloads go on while the prompt waits.

use std::io::IsTerminal;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use anyhow::Result;
use parking_lot::Mutex;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{
    Cmd, CompletionType, ConditionalEventHandler, Config, Event, EventContext, EventHandler, ExternalPrinter,
    KeyCode, KeyEvent, Modifiers, RepeatCount,
};
use tokio::sync::oneshot;

use super::complete::Completions;
use crate::console::{Terminal, output};
use crate::host::Host;

/// Every start reads the history, so a long paste stays out of it.
const MAX_REMEMBERED_BYTES: usize = 16 << 10;

pub enum Typed {
    /// With when its first key was pressed.
    Line(String, Instant),
    /// Shift+Tab, with the line so far.
    NextMode(String),
    /// Ctrl-C on a line that had text.
    Cleared,
    Interrupt,
    End,
    Failed(ReadlineError),
}

enum Order {
    Read { prompt: (String, String), draft: String, done: oneshot::Sender<Typed> },
    Remember(String),
}

pub struct Editor {
    orders: mpsc::Sender<Order>,
    printer: mpsc::Sender<String>,
}

#[derive(Default)]
struct Watched {
    begun: Option<Instant>,
    /// What an interruption of `readline` stands for.
    meant: Option<Typed>,
}

struct Keys(Arc<Mutex<Watched>>);

impl ConditionalEventHandler for Keys {
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let mut watched = self.0.lock();
        if context.line().is_empty() {
            watched.begun = Some(Instant::now());
        }
        watched.meant = match *event.get(0)? {
            KeyEvent(KeyCode::BackTab, _) => Some(Typed::NextMode(context.line().into())),
            key if key == KeyEvent::ctrl('C') && !context.line().is_empty() => Some(Typed::Cleared),
            KeyEvent(KeyCode::Enter, Modifiers::ALT) => return Some(Cmd::Newline),
            _ => return None,
        };
        Some(Cmd::Interrupt)
    }
}

impl Editor {
    pub fn start(host: &'static Host) -> Result<Self> {
        let config = Config::builder()
            .completion_type(CompletionType::List)
            .max_history_size(1000)?
            .history_ignore_space(true)
            .build();
        let (mut editor, watched) = (
            rustyline::Editor::<Completions, FileHistory>::with_config(config)?,
            Arc::<Mutex<Watched>>::default(),
        );
        editor.set_helper(Some(Completions(host)));
        editor.bind_sequence(Event::Any, EventHandler::Conditional(Box::new(Keys(watched.clone()))));
        let (orders, given) = mpsc::channel();
        let (printer, lines) = mpsc::channel::<String>();
        if let Ok(mut external) = editor.create_external_printer() {
            std::thread::spawn(move || {
                lines.iter().try_for_each(|first| {
                    external.print([first].into_iter().chain(lines.try_iter()).collect())
                })
            });
        }
        std::thread::spawn(move || {
            let history = host.settings.state().join("history");
            drop(editor.load_history(&history));
            for order in given {
                match order {
                    Order::Read { prompt, draft, done } => {
                        watched.lock().begun = Some(Instant::now());
                        let read = editor.readline_with_initial(&prompt, (&draft, ""));
                        drop(done.send(interpret(read, std::mem::take(&mut watched.lock()))));
                    }
                    Order::Remember(line) => {
                        drop(editor.add_history_entry(crate::privacy::LOGS.mask(&line)));
                        // That file would hold in the clear what the database keeps sealed.
                        if host.settings.orkeon.encryption.is_on() {
                            continue;
                        }
                        drop(
                            crate::disk::create_private_folder(&host.settings.state())
                                .map(|()| editor.append_history(&history)),
                        );
                    }
                }
            }
        });
        Ok(Self { orders, printer })
    }

    pub async fn read(&mut self, terminal: &Terminal, prompt: (String, String), draft: String) -> Typed {
        let (done, typed) = oneshot::channel();
        terminal.hand_over(Some(self.printer.clone()));
        drop(self.orders.send(Order::Read { prompt, draft, done }));
        let typed = typed.await.unwrap_or(Typed::End);
        terminal.hand_over(None);
        typed
    }

    pub fn remember(&self, line: &str) {
        if line.len() <= MAX_REMEMBERED_BYTES {
            drop(self.orders.send(Order::Remember(line.into())));
        }
    }
}

fn interpret(read: rustyline::Result<String>, watched: Watched) -> Typed {
    match (read, watched.meant) {
        (Ok(line), _) => Typed::Line(line.replace("\\\n", "\n"), watched.begun.unwrap_or_else(Instant::now)),
        (Err(ReadlineError::Interrupted), Some(Typed::NextMode(line))) => {
            // The next prompt takes this one's place.
            output::write("\x1b[A\r\x1b[J");
            Typed::NextMode(line)
        }
        (Err(ReadlineError::Interrupted), meant) => meant.unwrap_or(Typed::Interrupt),
        (Err(ReadlineError::Io(error)), _) if error.kind() == std::io::ErrorKind::InvalidData => {
            Typed::Cleared
        }
        (Err(ReadlineError::Eof), _) => Typed::End,
        // A terminal that has hung up is an end too.
        (Err(_), _) if !std::io::stdin().is_terminal() => Typed::End,
        (Err(error), _) => Typed::Failed(error),
    }
}

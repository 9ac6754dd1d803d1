//! The worker's end of the channel. When the host has gone, the process ends.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsFd;

use crate::Fault;
use crate::frame::{Frame, HEADER, Kind};

/// A worker has one blocking call at a time, and JavaScript numbers its calls from 1.
const BLOCKING_ID: u32 = 0;

pub struct Channel {
    socket: RefCell<BufReader<File>>,
    /// Frames that arrived during a blocking call.
    inbox: RefCell<VecDeque<Frame>>,
    /// Frames that go out with the next write.
    outbox: RefCell<Vec<u8>>,
    frames_read: Cell<u32>,
}

impl Channel {
    pub fn from_stdin() -> io::Result<Self> {
        let socket = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let (inbox, outbox, frames_read) = Default::default();
        Ok(Self { socket: BufReader::with_capacity(1 << 16, socket).into(), inbox, outbox, frames_read })
    }

    /// Sends at once: the script may compute for long before it next waits.
    pub fn send(&self, frame: &Frame) {
        let mut bytes = self.outbox.take();
        frame.encode(&mut bytes);
        self.socket.borrow().get_ref().write_all(&bytes).unwrap_or_else(|error| super::quit(&error));
    }

    pub fn next(&self) -> Frame {
        let waiting = self.inbox.borrow_mut().pop_front();
        waiting.unwrap_or_else(|| self.read())
    }

    pub fn call_blocking(&self, caller: u32, method: String, body: String) -> Result<String, Fault> {
        Frame { kind: Kind::Blocking, id: BLOCKING_ID, caller, method, body }
            .encode(&mut self.outbox.borrow_mut());
        self.send_idle();
        loop {
            let frame = self.read_quietly();
            if matches!(frame.kind, Kind::Resolve | Kind::Reject) && frame.id == BLOCKING_ID {
                return frame.into_outcome();
            }
            self.inbox.borrow_mut().push_back(frame);
            self.send_idle();
        }
    }

    fn read(&self) -> Frame {
        // A worker that is kept fed is waiting on the host too, so it says so now and then.
        if self.socket.borrow().buffer().is_empty() || self.frames_read.get().is_multiple_of(16) {
            self.send_idle();
        }
        self.read_quietly()
    }

    fn send_idle(&self) {
        self.send(&Frame::new(Kind::Idle, self.frames_read.get(), String::new()));
    }

    fn read_quietly(&self) -> Frame {
        self.frames_read.set(self.frames_read.get().wrapping_add(1));
        read_frame(&mut *self.socket.borrow_mut()).unwrap_or_else(|error| super::quit(&error))
    }
}

fn read_frame(socket: &mut impl Read) -> io::Result<Frame> {
    let mut header = [0; HEADER];
    socket.read_exact(&mut header)?;
    let mut rest = vec![0; Frame::rest_len(&header)];
    socket.read_exact(&mut rest)?;
    Frame::decode(&header, rest)
}

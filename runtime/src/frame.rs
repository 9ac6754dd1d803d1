//! The channel's wire format: a fixed header, a method name and a JSON body.

use std::io::{self, ErrorKind};

use crate::Fault;

/// js/bridge.ts knows the first six by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Up: a request that is answered later.
    Call,
    /// Up: a request with no answer.
    Note,
    Resolve,
    Reject,
    /// Down: run a handler.
    Invoke,
    /// Down: a caller has ended.
    Cancel,
    /// Up: a request during which the worker does nothing else.
    Blocking,
    /// Up: the worker is about to wait, having read `id` frames.
    Idle,
    /// Down: fetch, compile and link a module graph, without running it.
    Load,
    /// Down: parse one file and describe it.
    Scan,
}

impl TryFrom<u8> for Kind {
    type Error = io::Error;

    fn try_from(number: u8) -> io::Result<Self> {
        use Kind::*;
        let kinds = [Call, Note, Resolve, Reject, Invoke, Cancel, Blocking, Idle, Load, Scan];
        kinds.get(usize::from(number)).copied().ok_or_else(|| ErrorKind::InvalidData.into())
    }
}

#[derive(Debug)]
pub struct Frame {
    pub kind: Kind,
    pub id: u32,
    pub caller: u32,
    pub method: String,
    pub body: String,
}

/// Body length, id and caller (four bytes each), then kind and method length (one byte each).
pub const HEADER: usize = 14;

fn word(header: &[u8; HEADER], index: usize) -> u32 {
    u32::from_le_bytes(header.as_chunks().0[index])
}

impl Frame {
    pub fn new(kind: Kind, id: u32, body: String) -> Self {
        Self { kind, id, caller: 0, method: String::new(), body }
    }

    pub fn answer(id: u32, outcome: Result<String, Fault>) -> Self {
        match outcome {
            Ok(body) => Self::new(Kind::Resolve, id, body),
            Err(fault) => Self::new(Kind::Reject, id, fault.to_json()),
        }
    }

    pub fn into_outcome(self) -> Result<String, Fault> {
        match self.kind {
            Kind::Resolve => Ok(self.body),
            _ => Err(serde_json::from_str(&self.body)?),
        }
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let method = &self.method.as_bytes()[..self.method.len().min(u8::MAX.into())];
        for word in [self.body.len() as u32, self.id, self.caller] {
            out.extend(word.to_le_bytes());
        }
        out.extend([self.kind as u8, method.len() as u8]);
        out.extend(method);
        out.extend(self.body.as_bytes());
    }

    /// About how much memory the body takes once it is parsed too. `0,` is two bytes of JSON, and many more as a value.
    pub fn decoded_bytes(&self) -> usize {
        const VALUE: usize = size_of::<serde_json::Value>();
        let mut bytes = self.body.bytes();
        let mut total = self.body.len();
        while let Some(byte) = bytes.next() {
            match byte {
                b',' | b':' => total += VALUE,
                // A list or a map starts with room for four.
                b'[' | b'{' => total += 4 * VALUE,
                b'"' => {
                    while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(b'\\') {
                        bytes.next();
                    }
                }
                _ => {}
            }
        }
        total
    }

    /// How many bytes follow this header.
    pub fn rest_len(header: &[u8; HEADER]) -> usize {
        word(header, 0) as usize + usize::from(header[13])
    }

    pub fn decode(header: &[u8; HEADER], mut rest: Vec<u8>) -> io::Result<Self> {
        if rest.len() != Self::rest_len(header) {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let text = |bytes| String::from_utf8(bytes).map_err(io::Error::other);
        let method = text(rest.drain(..usize::from(header[13])).collect())?;
        let id = word(header, 1);
        let caller = word(header, 2);
        Ok(Self { kind: header[12].try_into()?, id, caller, method, body: text(rest)? })
    }
}

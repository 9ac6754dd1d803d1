//! An HTTP server on loopback: the faked model, and any other site that a test needs.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Seen {
    /// As `GET /path`.
    pub line: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
    pub bytes: Vec<u8>,
    pub connection: usize,
}

impl Seen {
    /// The text of the request's last message.
    pub fn last(&self) -> String {
        self.body["messages"]
            .as_array()
            .and_then(|messages| messages.last()?["content"].as_str())
            .unwrap_or("")
            .into()
    }

    pub fn results(&self) -> Vec<String> {
        let messages = self.body["messages"].as_array().unwrap().iter();
        messages
            .filter(|message| message["role"] == "tool")
            .map(|message| message["content"].as_str().unwrap().into())
            .collect()
    }

    pub fn tools(&self) -> Vec<&str> {
        self.body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool["function"]["name"].as_str().unwrap())
            .collect()
    }
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// Each is written by itself.
    pub chunks: Vec<Vec<u8>>,
    /// The reply never ends.
    pub hangs: bool,
}

impl Reply {
    pub fn of(status: u16, kind: &str, body: impl ToString) -> Self {
        Self {
            status,
            headers: vec![("content-type", kind.into())],
            chunks: vec![body.to_string().into()],
            hangs: false,
        }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::of(status, "application/json", body)
    }

    pub fn events(events: &[Value]) -> Self {
        Self::of(
            200,
            "text/event-stream",
            events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>(),
        )
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

pub fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta }] })
}

pub fn finished(mut events: Vec<Value>) -> Reply {
    events.push(json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }], "usage": { "prompt_tokens": 10, "completion_tokens": 5 } }));
    Reply::events(&events)
}

pub fn text(text: &str) -> Reply {
    finished(text.split_inclusive(' ').map(|word| delta(json!({ "content": word }))).collect())
}

pub fn calls(calls: &[(&str, Value)]) -> Reply {
    let call = |(index, (name, input)): (usize, &(&str, Value))| json!({ "index": index, "id": format!("call_{index}"), "function": { "name": name, "arguments": input.to_string() } });
    finished(vec![delta(json!({ "tool_calls": calls.iter().enumerate().map(call).collect::<Vec<_>>() }))])
}

pub fn call(name: &str, input: Value) -> Reply {
    calls(&[(name, input)])
}

/// Begins an answer, and then stays silent.
pub fn stall(start: &str) -> Reply {
    Reply { hangs: true, ..Reply::events(&[delta(json!({ "content": start }))]) }
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    /// Gives the replies in turn, and the last one from then on.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies: Vec<_> = replies.into_iter().collect();
        Self::with(move |_, earlier| replies[earlier.min(replies.len() - 1)].clone())
    }

    /// `answer` also gets the number of earlier requests.
    pub fn with(answer: impl Fn(&Seen, usize) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let answer = Arc::new(answer);
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), seen: seen.clone() };
        std::thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                let seen = seen.clone();
                let answer = answer.clone();
                let respond = move |request: Seen| {
                    let mut seen = seen.lock().unwrap();
                    seen.push(request.clone());
                    let earlier = seen.len() - 1;
                    drop(seen);
                    answer(&request, earlier)
                };
                std::thread::spawn(move || serve(stream, connection, respond));
            }
        });
        server
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn last(&self) -> Seen {
        self.seen().pop().expect("the server has had no request")
    }

    /// As a rule names it.
    pub fn host(&self) -> &str {
        &self.url["http://".len()..]
    }
}

fn serve(mut stream: TcpStream, connection: usize, respond: impl Fn(Seen) -> Reply) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    loop {
        let mut head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let line = head.next()?.replace(" HTTP/1.1", "");
        let mut headers = HashMap::<_, String>::new();
        for line in head {
            let Some((name, value)) = line.split_once(": ") else { continue };
            // As in HTTP, a header that is sent twice is a list.
            headers
                .entry(name.to_lowercase())
                .and_modify(|all| all.extend([", ", value]))
                .or_insert(value.into());
        }
        let mut bytes = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut bytes).ok()?;
        let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        let reply = respond(Seen { line, headers, body, bytes, connection });
        let headers: String =
            reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        stream
            .write_all(
                format!("HTTP/1.1 {} X\r\n{headers}transfer-encoding: chunked\r\n\r\n", reply.status)
                    .as_bytes(),
            )
            .ok()?;
        let mut chunks: Vec<_> = reply
            .chunks
            .into_iter()
            .filter(|chunk| !chunk.is_empty())
            .map(|chunk| [format!("{:x}\r\n", chunk.len()).into(), chunk, "\r\n".into()].concat())
            .collect();
        let last =
            [chunks.pop().unwrap_or_default(), if reply.hangs { "" } else { "0\r\n\r\n" }.into()].concat();
        chunks.iter().chain([&last]).try_for_each(|chunk| stream.write_all(chunk)).ok()?;
    }
}

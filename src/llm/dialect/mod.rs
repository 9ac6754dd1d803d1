//! The three wire dialects. Each writes a request's body and reads a reply's events into a `Draft`.

mod anthropic;
mod chat;
mod draft;
mod responses;
mod schema;

use serde_json::Value;

use super::endpoint::Endpoint;
use super::failure::Failure;
use super::message::{Message, hash_of};
use super::request::{CacheMarks, Request};
use super::vendor::Dialect;
use crate::settings::Effort;
pub use draft::{Draft, check_count};

const ONLY_JSON: &str = "Answer with one JSON value and nothing else.";

/// A request bound to an endpoint and a model.
pub struct Wire<'a> {
    pub endpoint: &'a Endpoint,
    pub model: &'a str,
    pub request: &'a Request,
    /// Tells the user, once, of an option that cannot be honoured.
    pub warn: &'a (dyn Fn(String) + Sync),
}

pub struct Encoded {
    pub path: &'static str,
    pub body: String,
    /// What the reply's `Echo` is to carry.
    pub owner: String,
    pub prefix: Option<String>,
}

pub fn encode(wire: &Wire) -> Encoded {
    let (path, (body, prefix)) = match wire.endpoint.dialect {
        Dialect::Chat => ("/chat/completions", (chat::encode(wire), None)),
        Dialect::Responses => ("/responses", (responses::encode(wire), None)),
        Dialect::Anthropic => ("/messages", anthropic::encode(wire)),
    };
    Encoded { path, body, owner: wire.owner(), prefix }
}

/// `data` is one event of a stream, or the whole body from a server that does not stream.
pub fn decode(dialect: Dialect, data: &str, draft: &mut Draft) -> Result<(), Failure> {
    crate::net::json::check(data.as_bytes()).map_err(Failure::excessive)?;
    draft.identity.read(data);
    match dialect {
        Dialect::Chat => chat::decode(data, draft),
        Dialect::Responses => responses::decode(&parse(data)?, draft),
        Dialect::Anthropic => anthropic::decode(&parse(data)?, draft),
    }?;
    draft.check()
}

/// An event that is not an object is a keep-alive; a damaged object has lost part of the reply.
fn parse<'a, T: serde::Deserialize<'a> + Default>(data: &'a str) -> Result<T, Failure> {
    serde_json::from_str(data)
        .or_else(|error| if data.starts_with('{') { Err(Failure::broken(error)) } else { Ok(T::default()) })
}

impl Wire<'_> {
    fn owner(&self) -> String {
        format!("{:?}/{}", self.endpoint.dialect, self.model)
    }

    /// Differs whenever the same message would be written differently.
    fn key(&self) -> u64 {
        hash_of((self.endpoint.dialect, self.endpoint.vendor.name, self.model))
    }

    fn echo_of<'m>(&self, message: &'m Message) -> Option<&'m Value> {
        message.echo.as_ref().filter(|echo| echo.owner == self.owner()).map(|echo| &echo.data)
    }

    fn cannot(&self, what: &str) {
        (self.warn)(format!("{} cannot honour {what}", self.endpoint.vendor.name));
    }

    fn temperature(&self) -> Option<f64> {
        let wanted = self.request.options.temperature.or(self.endpoint.settings.temperature)?;
        let honoured = self.endpoint.vendor.temperature && self.endpoint.dialect != Dialect::Anthropic;
        if !honoured {
            self.cannot("Temperature, so it is not sent");
        }
        honoured.then_some(wanted)
    }

    fn max_tokens(&self) -> Option<u64> {
        self.request.options.max_tokens.or(self.endpoint.settings.max_tokens)
    }

    /// Whether to think, and how hard, in the vendor's own levels.
    fn thinking(&self) -> (Option<bool>, Option<Effort>) {
        let settings = &self.endpoint.settings.thinking;
        let wanted =
            self.request.options.effort.or(settings.effort.filter(|_| settings.enabled != Some(false)));
        match wanted {
            Some(Effort::None) => (Some(false), None),
            Some(wanted) => {
                let sent = self.endpoint.vendor.effort(wanted);
                let name = |effort: Effort| format!("{effort:?}").to_lowercase();
                if sent != Some(wanted) {
                    self.cannot(&format!(
                        "the effort {}, so {} is sent",
                        name(wanted),
                        sent.map_or("none".into(), name)
                    ));
                }
                (settings.enabled.map(|_| true), sent)
            }
            None => (settings.enabled, None),
        }
    }

    /// The others cache by themselves, so only a lifetime is beyond them.
    fn cache(&self) -> CacheMarks {
        let settings = &self.endpoint.settings.cache;
        let default = || CacheMarks {
            system_prompt: settings.system_prompt,
            tools: settings.tools,
            messages: false,
            ttl: settings.ttl.clone(),
        };
        let marks = self.request.options.cache.clone().unwrap_or_else(default);
        if self.endpoint.vendor.cache_marks {
            return marks;
        }
        if marks.ttl.is_some() {
            self.cannot("a cache lifetime (ttl), and keeps its own");
        }
        CacheMarks::default()
    }

    /// The same for a call and its result, whichever provider made the id.
    fn legal_id(&self, id: &str) -> String {
        let plain = |extra: &str| id.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c));
        match (self.endpoint.vendor.nine_character_ids, self.endpoint.dialect) {
            (true, _) if id.len() == 9 && plain("") => id.into(),
            (true, _) => format!("{:016x}", hash_of(id))[..9].into(),
            (_, Dialect::Chat) if id.len() <= 40 && plain("_-.:") => id.into(),
            _ if id.len() <= 40 && plain("_-") => id.into(),
            _ => format!("call_{:016x}", hash_of(id)),
        }
    }

    /// The tools as a JSON array, written once.
    fn tools(&self, each: impl Fn(&super::request::ToolOffer) -> Value) -> Option<&str> {
        let offers = &self.request.tools;
        let write = || offers.list.iter().map(each).collect::<Value>().to_string();
        (!offers.list.is_empty())
            .then(|| offers.encoded[self.endpoint.dialect as usize].get_or_init(write).as_str())
    }

    /// The body up to the opening bracket of its list of messages. Unset fields are left out.
    fn open_body(&self, mut fields: Value, tools: Option<&str>, list: &str) -> String {
        fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        let mut body = String::with_capacity(self.request.tokens() as usize * 5 + 1024);
        body += &fields.to_string();
        body.pop();
        if let Some(tools) = tools {
            body += ",\"tools\":";
            body += tools;
        }
        body + ",\"" + list + "\":["
    }
}

/// A model may make up a name that its own provider refuses to read back, on every later request.
fn legal_name(name: &str) -> String {
    let legal = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
    name.chars().take(64).map(legal).collect()
}

/// OpenAI and DeepSeek refuse JSON mode unless a message asks for JSON.
fn mentions_json(messages: &[std::sync::Arc<Message>]) -> bool {
    messages.iter().any(|message| message.content.contains("JSON") || message.content.contains("json"))
}

fn schema_in_words(wire: &Wire, schema: &Value) -> String {
    wire.cannot("a JSON schema, so it is given in the prompt instead");
    format!("Answer with JSON that fits this schema: {schema}")
}

fn cache_control(marks: &CacheMarks) -> Value {
    let mut control = serde_json::json!({ "type": "ephemeral" });
    if let Some(ttl) = &marks.ttl {
        control["ttl"] = ttl.as_str().into();
    }
    control
}

fn append(slot: &mut Value, more: &str) {
    match slot {
        Value::String(text) => text.push_str(more),
        _ => *slot = more.into(),
    }
}

//! A command's arguments: their schema, and the parsing of what the user typed.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// A pasted text would otherwise give one for each word.
const MAX_ERRORS: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArgSchema(pub IndexMap<String, Arg>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arg {
    #[serde(rename = "type")]
    pub kind: ArgKind,
    #[serde(default)]
    pub required: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ArgKind {
    String,
    Number,
    Boolean,
    #[serde(rename = "string[]")]
    Strings,
}

#[derive(Debug, Default)]
pub struct Word {
    pub text: String,
    /// It began with a quote, so it is never an option.
    quoted: bool,
    unclosed: bool,
}

impl Word {
    fn option(&self) -> Option<&str> {
        self.text.strip_prefix("--").filter(|_| !self.quoted)
    }
}

/// Splits at white space. A quote opens only at the start of a word or of an option's value, so an
/// apostrophe in prose stays what it is.
pub fn split(line: &str) -> Vec<Word> {
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    // A quote that does not close here cannot close further on either.
    let mut never_closes = Vec::new();
    while !rest.is_empty() {
        let plain = &rest[..rest.find(char::is_whitespace).unwrap_or(rest.len())];
        let start = if plain.starts_with("--") { plain.find('=').map_or(0, |equals| equals + 1) } else { 0 };
        let quote = plain[start..].chars().next().filter(|first| matches!(first, '"' | '\''));
        let closed = quote
            .filter(|quote| !never_closes.contains(quote))
            .and_then(|quote| unquote(&rest[start + 1..], quote));
        let (word, after) = match closed {
            Some((text, after)) => {
                (Word { text: rest[..start].to_owned() + &text, quoted: start == 0, unclosed: false }, after)
            }
            None => {
                never_closes.extend(quote.filter(|quote| !never_closes.contains(quote)));
                (Word { text: plain.into(), quoted: false, unclosed: quote.is_some() }, &rest[plain.len()..])
            }
        };
        words.push(word);
        rest = after.trim_start();
    }
    words
}

/// The text up to the quote that ends the word, and what follows it.
fn unquote(text: &str, quote: char) -> Option<(String, &str)> {
    let mut inside = String::new();
    let mut chars = text.chars();
    loop {
        match (chars.next()?, chars.clone().next()) {
            ('\\', Some('"' | '\\')) if quote == '"' => inside.extend(chars.next()),
            (found, next) if found == quote && next.is_none_or(char::is_whitespace) => {
                return Some((inside, chars.as_str()));
            }
            (found, _) => inside.push(found),
        }
    }
}

pub fn raw(line: &str) -> Value {
    json!({ "raw": split(line).into_iter().map(|word| word.text).collect::<Vec<_>>() })
}

impl ArgSchema {
    /// The error names the mistakes in the line.
    pub fn parse(&self, line: &str) -> Result<Value, String> {
        let words = split(line);
        if let Some(word) = words.iter().find(|word| word.unclosed) {
            return Err(format!("the quote in {} is never closed", word.text));
        }
        let (mut given, mut errors) = (IndexMap::<&str, Vec<&str>>::new(), Vec::new());
        // Positional words, in runs that options separate.
        let mut runs = vec![Vec::new()];
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            let Some(option) = word.option() else {
                runs.last_mut().into_iter().for_each(|run| run.push(word.text.as_str()));
                continue;
            };
            runs.push(Vec::new());
            let (key, inline) =
                option.split_once('=').map_or((option, None), |(key, value)| (key, Some(value)));
            let Some((name, arg)) = self.find(key) else {
                errors.push(self.unknown(key));
                continue;
            };
            let mut next = || words.next_if(|word| word.option().is_none()).map(|word| word.text.as_str());
            let values: Vec<_> = match arg.kind {
                ArgKind::Boolean => vec![inline.unwrap_or("true")],
                ArgKind::Strings => inline.into_iter().chain(std::iter::from_fn(next)).collect(),
                _ => inline.or_else(&mut next).into_iter().collect(),
            };
            if values.is_empty() {
                errors.push(format!("option --{name} needs a value"));
            }
            given.entry(name).or_default().extend(values);
        }
        let unset: Vec<_> = self.0.iter().filter(|(name, _)| !given.contains_key(name.as_str())).collect();
        let mut unset = unset.into_iter();
        for run in runs {
            let mut run = run.into_iter();
            while let Some(word) = run.next() {
                // A word is never taken for a flag's value unless it reads as one.
                match unset.find(|(_, arg)| arg.kind != ArgKind::Boolean || truth(word).is_some()) {
                    Some((name, arg)) => {
                        let values = given.entry(name).or_default();
                        values.push(word);
                        if arg.kind == ArgKind::Strings {
                            values.extend(&mut run);
                        }
                    }
                    None => errors.push(format!("unexpected argument {word:?}")),
                }
            }
        }
        let mut values = Map::new();
        for (name, arg) in &self.0 {
            match arg.value(name, given.get(name.as_str()).map(Vec::as_slice)) {
                Ok(value) => drop(values.insert(name.clone(), value)),
                Err(error) => errors.push(error),
            }
        }
        if errors.len() > MAX_ERRORS {
            let more = format!("and {} more", errors.len() - MAX_ERRORS);
            errors.splice(MAX_ERRORS.., [more]);
        }
        if errors.is_empty() { Ok(values.into()) } else { Err(errors.join("; ")) }
    }

    /// Letter case is ignored, and `--dry-run` finds `dryRun`.
    pub fn find(&self, key: &str) -> Option<(&str, &Arg)> {
        let loose = |name: &str| name.replace(['-', '_'], "").to_lowercase();
        let found =
            self.0.get_key_value(key).or_else(|| self.0.iter().find(|(name, _)| loose(name) == loose(key)));
        found.map(|(name, arg)| (name.as_str(), arg))
    }

    fn unknown(&self, key: &str) -> String {
        match crate::words::nearest(key, self.0.keys().map(String::as_str)) {
            Some(name) if !key.is_empty() => format!("unknown option --{key} (did you mean --{name}?)"),
            _ => format!("unknown option --{key}"),
        }
    }

    pub fn usage(&self) -> String {
        let shown = self.0.iter().map(|(name, arg)| {
            let value = match arg.kind {
                ArgKind::Strings => format!("{name}..."),
                _ if arg.choices.is_empty() => name.clone(),
                _ => arg.choices.join("|"),
            };
            match arg.kind {
                ArgKind::Boolean => format!("[--{name}]"),
                _ if arg.required => format!("<{value}>"),
                _ => format!("[{value}]"),
            }
        });
        shown.collect::<Vec<_>>().join(" ")
    }

    /// For a model, which gives the arguments as an object.
    pub fn json_schema(&self) -> Value {
        let properties = self.0.iter().map(|(name, arg)| {
            let mut schema = match arg.kind {
                ArgKind::Strings => json!({ "type": "array", "items": { "type": "string" } }),
                kind => json!({ "type": kind }),
            };
            let choices = json!((!arg.choices.is_empty()).then_some(&arg.choices));
            let keywords = [
                ("description", json!(arg.description)),
                ("enum", choices),
                ("minimum", json!(arg.min)),
                ("maximum", json!(arg.max)),
            ];
            for (keyword, value) in keywords.into_iter().filter(|(_, value)| !value.is_null()) {
                schema[keyword] = value;
            }
            (name.clone(), schema)
        });
        let required: Vec<_> = self.0.iter().filter(|(_, arg)| arg.required).map(|(name, _)| name).collect();
        json!({ "type": "object", "properties": properties.collect::<Map<_, _>>(), "required": required })
    }

    /// Completes an object that fits [`Self::json_schema`].
    pub fn with_defaults(&self, input: &Value) -> Value {
        let value = |name: &str, arg: &Arg| {
            input.get(name).filter(|given| !given.is_null()).cloned().unwrap_or_else(|| arg.absent())
        };
        self.0.iter().map(|(name, arg)| (name.clone(), value(name, arg))).collect::<Map<_, _>>().into()
    }
}

pub fn truth(word: &str) -> Option<bool> {
    match word.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" => Some(true),
        "false" | "0" | "no" => Some(false),
        _ => None,
    }
}

impl Arg {
    fn absent(&self) -> Value {
        self.default.clone().unwrap_or(if self.kind == ArgKind::Strings { json!([]) } else { Value::Null })
    }

    fn value(&self, name: &str, words: Option<&[&str]>) -> Result<Value, String> {
        let Some(words @ &[.., last]) = words else {
            let missing = self.required && self.default.is_none() && words.is_none();
            return if missing {
                Err(format!("missing required argument {name}"))
            } else {
                Ok(self.absent())
            };
        };
        match self.kind {
            ArgKind::Strings => Ok(words.into()),
            ArgKind::Boolean => Ok((truth(last) == Some(true)).into()),
            ArgKind::String
                if self.choices.is_empty() || self.choices.iter().any(|choice| choice == last) =>
            {
                Ok(last.into())
            }
            ArgKind::String => {
                Err(format!("{name} must be one of {}, not {last:?}", self.choices.join(", ")))
            }
            ArgKind::Number => {
                match (last.parse::<f64>().ok().filter(|number| number.is_finite()), self.min, self.max) {
                    (None, ..) => Err(format!("{name} must be a number, not {last:?}")),
                    (Some(number), Some(min), _) if number < min => {
                        Err(format!("{name} must be at least {min}"))
                    }
                    (Some(number), _, Some(max)) if number > max => {
                        Err(format!("{name} must be at most {max}"))
                    }
                    (Some(number), ..) => Ok(number.into()),
                }
            }
        }
    }
}

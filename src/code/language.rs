//! The languages, and how a file's name gives its language.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

/// Recovering from errors can take a parser quadratic time.
const PARSE_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Language {
    TypeScript,
    Tsx,
    JavaScript,
    Rust,
    Python,
    Go,
    CSharp,
    Java,
    Markdown,
}

/// Each language with its name and its extensions.
pub const LANGUAGES: [(Language, &str, &[&str]); 9] = [
    (Language::TypeScript, "typescript", &["ts", "mts", "cts"]),
    (Language::Tsx, "typescript", &["tsx"]),
    (Language::JavaScript, "javascript", &["js", "jsx", "mjs", "cjs"]),
    (Language::Rust, "rust", &["rs"]),
    (Language::Python, "python", &["py", "pyi"]),
    (Language::Go, "go", &["go"]),
    (Language::CSharp, "csharp", &["cs"]),
    (Language::Java, "java", &["java"]),
    (Language::Markdown, "markdown", &["md", "markdown"]),
];

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        let (_, extension) = path.rsplit_once('.')?;
        let has_it = |known: &[&str]| known.iter().any(|known| known.eq_ignore_ascii_case(extension));
        LANGUAGES.iter().find(|(.., extensions)| has_it(extensions)).map(|(language, ..)| *language)
    }

    /// From a name or an extension.
    pub fn named(name: &str) -> Result<Self> {
        let lower = name.trim().to_lowercase().replace('#', "sharp").replace(['-', '_'], "");
        let by_name = LANGUAGES.iter().find(|(_, known, _)| *known == lower).map(|(language, ..)| *language);
        by_name
            .or_else(|| Self::of(&format!(".{}", lower.trim_end_matches("lang"))))
            .with_context(|| format!("unknown language {name:?}; there are {}", Self::names()))
    }

    pub fn names() -> String {
        let mut names: Vec<_> = LANGUAGES.iter().map(|(_, name, _)| *name).collect();
        names.dedup();
        names.join(", ")
    }

    pub fn name(self) -> &'static str {
        LANGUAGES[self as usize].1
    }

    /// The same for languages that can call each other.
    pub fn family(self) -> Self {
        if matches!(self, Self::Tsx | Self::JavaScript) { Self::TypeScript } else { self }
    }

    /// Markdown has none.
    pub fn grammar(self) -> Option<tree_sitter::Language> {
        let grammar = match self {
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::CSharp => tree_sitter_c_sharp::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::Markdown => return None,
        };
        Some(grammar.into())
    }

    pub fn parse(self, text: &str) -> Result<Tree> {
        thread_local!(static PARSER: RefCell<Parser> = RefCell::new(Parser::new()));
        let grammar = self.grammar().context("Markdown has no syntax tree")?;
        let text = super::line_ends::with_feeds(text);
        let started = Instant::now();
        let mut in_time = |_: &ParseState| {
            if started.elapsed() < PARSE_LIMIT { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        PARSER.with_borrow_mut(|parser| {
            parser.set_language(&grammar)?;
            let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
            let options = ParseOptions::new().progress_callback(&mut in_time);
            parser.parse_with_options(&mut read, None, Some(options)).context("it takes too long to parse")
        })
    }
}

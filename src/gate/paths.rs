//! What holds for a path whoever asks: the user's lists, private files, and protected ones.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use parking_lot::RwLock;

use super::pattern::PathPattern;
use crate::mounts::{Located, Mounts, inside};
use crate::settings::config::Config;
use crate::settings::{Settings, trust};

static HOME: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::home_dir()?.canonicalize().ok());

/// Under the home directory. They matter when a mount holds that directory.
const HOME_SECRETS: [&str; 16] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".git-credentials",
    ".config/gh",
    ".config/gcloud",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".password-store",
    ".openorca/config.json",
];

/// A rule or a list may name a file by its real path, also from `~/`.
pub fn in_virtual_terms(text: &str, mounts: &Mounts) -> String {
    let from_home = text.split_once("~/").filter(|(before, _)| {
        before.is_empty() || before.trim_end_matches([' ', '"', '\'']).ends_with(['(', '='])
    });
    match from_home.and_then(|parts| Some((parts, HOME.as_ref()?))) {
        Some(((before, rest), home)) => mounts.virtualise(&format!("{before}{}", home.join(rest).display())),
        None => mounts.virtualise(text),
    }
}

pub struct Paths {
    deny: Vec<(String, PathPattern)>,
    /// A path must be in each list.
    allow: Vec<Vec<PathPattern>>,
    /// Real paths that no tool reads.
    pub private: Vec<PathBuf>,
    /// Real paths whose content can run code or widen rights later.
    protected: RwLock<BTreeSet<PathBuf>>,
    /// Script folders that are the whole project, where only the scripts themselves are protected.
    open_roots: Vec<PathBuf>,
    scratch: PathBuf,
}

impl Paths {
    pub fn new<'a>(
        settings: &Settings,
        config: &Config,
        mounts: &Mounts,
        script_roots: impl Iterator<Item = &'a PathBuf>,
    ) -> Self {
        let virtualise = |pattern: &String| in_virtual_terms(pattern, mounts);
        let deny = config
            .path_lists("paths.deny")
            .concat()
            .iter()
            .map(|pattern| (pattern.clone(), PathPattern::anywhere(&virtualise(pattern))))
            .collect();
        let lists = config.path_lists("paths.allow").into_iter().filter(|list| !list.is_empty());
        let allow = lists
            .map(|list| list.iter().map(|pattern| PathPattern::new(&virtualise(pattern))).collect())
            .collect();
        let mut private: Vec<_> =
            HOME.iter().flat_map(|home| HOME_SECRETS.map(|secret| home.join(secret))).collect();
        private.extend(
            ["ork.db", "ork.db-wal", "code.db", "code.db-wal", "collections", "llm-logs"]
                .map(|name| settings.state().join(name)),
        );
        private.extend(
            [crate::privacy::masks::KEY_FILE, crate::settings::WATCHES].map(|name| settings.home.join(name)),
        );
        let holds_key = |file: &PathBuf| {
            crate::disk::read_text(file).is_ok_and(|text| {
                ["\"apikey\"", "\"token\""].iter().any(|key| text.to_lowercase().contains(key))
            })
        };
        private.extend(settings.file.clone().filter(holds_key));
        let (open_roots, mut protected): (Vec<_>, Vec<_>) =
            script_roots.cloned().partition(|root| settings.project.starts_with(root));
        protected.extend(
            trust::DECLARATIONS
                .iter()
                .chain(&[".git/config", ".git/hooks", ".git/commondir"])
                .map(|name| settings.project.join(name)),
        );
        protected.extend(
            ["commands", "crews", "agents", "prompts", "cache", "trusted-folders.json", "appsettings.json"]
                .map(|name| settings.home.join(name)),
        );
        protected.push(settings.file_to_edit());
        let paths = Self {
            deny,
            allow,
            private,
            protected: RwLock::default(),
            open_roots,
            scratch: settings.state(),
        };
        // Only what lies in a mount can be written, and only there are links worth following.
        let (mounted, _): (Vec<_>, Vec<_>) =
            protected.into_iter().partition(|path| mounts.holding(path).is_some());
        paths.protect(
            mounted.into_iter().flat_map(|path| crate::mounts::follow(&path).into_iter().chain([path])),
        );
        paths
    }

    pub fn protect(&self, paths: impl IntoIterator<Item = PathBuf>) {
        let mut protected = self.protected.write();
        for path in paths {
            if !path.ancestors().any(|folder| protected.contains(folder)) {
                protected.insert(path);
            }
        }
    }

    pub fn protected(&self) -> Vec<PathBuf> {
        self.protected.read().iter().cloned().collect()
    }

    pub fn is_protected(&self, real: &Path) -> bool {
        let lower = real.to_string_lossy().to_lowercase() + "/";
        let is_script = lower.ends_with(".cmd.ts/") || lower.ends_with("/crew.ork.ts/");
        let protected = self.protected.read();
        // A link or a move could also put a whole folder in place above a protected path.
        let is_above = protected.range(real.to_owned()..).next().is_some_and(|path| path.starts_with(real));
        real.ancestors().any(|folder| protected.contains(folder))
            || is_above
            || lower.contains("/.git/")
            || trust::DECLARATIONS.iter().any(|name| lower.contains(&format!("/{name}/")))
            || (is_script && self.open_roots.iter().any(|root| real.starts_with(root)))
    }

    /// A folder above an allowed path may be `listed`: its entries are judged one by one.
    pub fn refusal(&self, file: &Located, listed: bool) -> Option<String> {
        if let Some((text, _)) =
            self.deny.iter().find(|(_, pattern)| file.names().any(|name| pattern.covers(name)))
        {
            return Some(format!("paths.deny ({text}) covers {}", file.shown));
        }
        if self.private.iter().any(|private| file.real.starts_with(private)) {
            return Some(format!("{} holds keys or ork's own records, and no tool may touch it", file.shown));
        }
        let admits = |pattern: &PathPattern| {
            pattern.covers(&file.shown) || (listed && pattern.reaches_into(&file.shown) && file.real.is_dir())
        };
        let is_scratch = file.real.starts_with(&self.scratch) && inside(&file.shown, "/tmp").is_some();
        (!is_scratch && self.allow.iter().any(|list| !list.iter().any(admits)))
            .then(|| format!("paths.allow does not cover {}", file.shown))
    }

    /// Whether something under a folder may be off limits.
    pub fn restricts(&self, folder: &Located) -> bool {
        self.deny.iter().any(|(_, pattern)| pattern.reaches_into(&folder.shown))
            || self.allow.iter().any(|list| !list.iter().any(|pattern| pattern.covers(&folder.shown)))
            || self.private.iter().any(|private| private.starts_with(&folder.real))
    }
}

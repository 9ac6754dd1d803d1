//! A command's environment: a short list of the user's variables, and never a secret.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::privacy;
use crate::settings::Settings;

const PASSED: [&str; 22] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "LANGUAGE",
    "TZ",
    "CI",
    "SSH_AUTH_SOCK",
    "XDG_RUNTIME_DIR",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "JAVA_HOME",
    "GOROOT",
    "DOTNET_ROOT",
    "RUSTUP_TOOLCHAIN",
    "CARGO_TARGET_DIR",
    "PYENV_VERSION",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
];

/// Where toolchains keep themselves under the home directory. A confined command has another
/// home, so it is told where these are.
pub const TOOLCHAIN_HOMES: [(&str, &str); 10] = [
    ("CARGO_HOME", ".cargo"),
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("NVM_DIR", ".nvm"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("GOPATH", "go"),
    ("PYTHONUSERBASE", ".local"),
];

/// Nothing may wait for a person.
const FIXED: [(&str, &str); 9] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_OPTIONAL_LOCKS", "0"),
];

pub(super) fn is_secret(settings: &Settings, name: &str, value: &str) -> bool {
    let has_credentials = url::Url::parse(value)
        .is_ok_and(|url| url.has_host() && (!url.username().is_empty() || url.password().is_some()));
    privacy::is_secret_name(name)
        || name.to_uppercase().starts_with("ORKEON_")
        || has_credentials
        || settings.secret_variables().contains(&name)
        || !privacy::SECRETS.find(value.as_bytes()).is_empty()
}

pub fn toolchain_homes() -> impl Iterator<Item = (&'static str, std::path::PathBuf)> {
    let place = |(name, folder): (&'static str, &str)| {
        Some((
            name,
            std::env::var_os(name).map(Into::into).or_else(|| Some(std::env::home_dir()?.join(folder)))?,
        ))
    };
    TOOLCHAIN_HOMES.into_iter().filter_map(place).filter(|(_, path)| path.is_dir())
}

pub fn build(settings: &Settings, confined: bool, mut warn: impl FnMut(String)) -> Vec<(String, String)> {
    let wanted = &settings.orkeon.tools.shell.environment;
    let mut variables = Vec::new();
    for (name, value) in
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
    {
        let is_usual = PASSED.contains(&name.as_str())
            || ["LC_", "GIT_AUTHOR_", "GIT_COMMITTER_"].iter().any(|start| name.starts_with(start))
            || name.to_lowercase().ends_with("_proxy")
            || (name == "DBUS_SESSION_BUS_ADDRESS" && (wanted.session_bus || !confined));
        match (wanted.propagate.contains(&name), is_secret(settings, &name, &value)) {
            (true, true) => warn(format!(
                "{name} looks like a secret, so Orkeon:Tools:Shell:Environment:Propagate does not pass it on"
            )),
            (asked, false) if asked || is_usual => variables.push((name, value)),
            _ => {}
        }
    }
    let state = settings.state();
    let mut places = vec![("TMPDIR", state.join("tmp"))];
    places.extend(toolchain_homes());
    if confined {
        places.extend([("HOME", state.join("shell-home")), ("GIT_CONFIG_GLOBAL", state.join("gitconfig"))]);
        copy_git_identity(settings, &state.join("gitconfig"));
    }
    variables.extend(places.into_iter().map(|(name, path)| (name.into(), path.display().to_string())));
    variables.extend(FIXED.map(|(name, value)| (name.into(), value.into())));
    variables
}

/// The user's own file may hold tokens, so a confined git gets only the settings that it needs.
fn copy_git_identity(settings: &Settings, to: &Path) {
    const NEEDED: &str = r"^(user\.(name|email)|core\.(autocrlf|eol)|init\.defaultbranch|safe\.directory)$";
    let listed = settings
        .without_secrets(&mut Command::new("git"))
        .args(["config", "--global", "--includes", "--get-regexp", NEEDED])
        .stdin(Stdio::null())
        .output();
    let entry = |line: &str| {
        let (key, value) = line.split_once(' ')?;
        let (section, name) = key.split_once('.')?;
        Some(format!("[{section}]\n\t{name} = \"{}\"\n", value.replace('\\', "\\\\").replace('"', "\\\"")))
    };
    let text: String = String::from_utf8_lossy(&listed.map(|listed| listed.stdout).unwrap_or_default())
        .lines()
        .filter_map(entry)
        .collect();
    drop(crate::disk::replace(to, text.as_bytes(), false));
}

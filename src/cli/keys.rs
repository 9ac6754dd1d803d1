//! `ork keys`. One key serves all of a user's projects, so these act on every one of them.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::flags::Flags;
use super::say;
use crate::keys::{self, Master, Source};
use crate::settings::Settings;
use crate::store::{Database, Resealed, Store};
use crate::words::count;

#[derive(clap::Args)]
pub struct Keys {
    #[command(subcommand)]
    action: Action,
    /// The settings file
    #[arg(short, long, value_name = "FILE", global = true)]
    settings: Option<std::path::PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Prints a new key, to be kept in a variable
    Generate,
    /// Shows which key each database is encrypted with
    Status,
    /// Encrypts everything anew, under a new key. If it is stopped, run it again
    Rotate {
        /// The variable that holds the new key. The keyring needs none
        #[arg(long, value_name = "NAME")]
        new_key_env: Option<String>,
    },
    /// Stores everything in the clear again
    Decrypt,
}

fn databases(settings: &Settings) -> Result<Vec<Database>> {
    let state = settings.state();
    let projects =
        state.parent().and_then(|projects| projects.read_dir().ok()).into_iter().flatten().flatten();
    let stores = projects.map(|folder| Arc::new(Store::new(&folder.path(), |_| {})));
    let mut all: Vec<_> = stores.filter(|store| store.exists()).map(Database::local).collect();
    all.sort_by_key(Database::name);
    all.extend(
        Some(Database::new(settings, Arc::new(Store::new(&state, |_| {})))?).filter(Database::is_shared),
    );
    Ok(all)
}

impl Keys {
    pub async fn run(self, mut flags: Flags) -> Result<u8> {
        if matches!(self.action, Action::Generate) {
            say(&Master::generate()?.text());
            return Ok(0);
        }
        flags.settings = self.settings.or(flags.settings);
        let settings = flags.settings()?;
        let databases = databases(&settings)?;
        let source = || Source::of(&settings).context("Orkeon:Encryption names no key");
        match self.action {
            Action::Rotate { new_key_env } => rotate(&databases, &source()?, new_key_env.as_deref()).await?,
            Action::Decrypt => decrypt(&databases, &source()?).await?,
            _ => status(&databases).await?,
        }
        Ok(0)
    }
}

async fn status(databases: &[Database]) -> Result<()> {
    for database in databases {
        let keys = keys::Keys::read(database).await?;
        let state = match &keys.masters()[..] {
            [] => "not encrypted".into(),
            [only] if keys.is_complete() => format!("key {only}"),
            [only] => format!("in the clear, wholly or in part; the rest has the key {only}"),
            several => format!("in rotation, between the keys {}", several.join(" and ")),
        };
        say(&format!("{}: {state}", database.name()));
    }
    Ok(())
}

/// Fails, before anything is changed, unless every database can be opened. Gives the old keys too.
async fn open_all<'a>(
    databases: &'a [Database],
    source: &Source,
    new: Option<&Master>,
) -> Result<Vec<(keys::Keys<'a>, Vec<Master>)>> {
    let mut opened = Vec::new();
    for database in databases {
        let mut keys = keys::Keys::read(database).await?;
        let old = source.masters(&keys.masters())?;
        keys.open(&old.iter().chain(new).cloned().collect::<Vec<_>>(), source)?;
        opened.push((keys, old));
    }
    Ok(opened)
}

async fn rotate(databases: &[Database], source: &Source, variable: Option<&str>) -> Result<()> {
    let new = match (source, variable) {
        (Source::Variable(_), Some(name)) => Master::from_variable(name)?,
        (Source::Variable(_), None) => {
            bail!("put a key from `ork keys generate` in a variable, and name that with --new-key-env")
        }
        (Source::Keyring(list), None) => source.masters(&[]).and_then(|_| Source::next(list))?,
        (Source::Keyring(_), Some(_)) => bail!("the keyring makes its own new key; leave out --new-key-env"),
    };
    let mut opened = open_all(databases, source, Some(&new)).await?;
    let mut tally = Resealed::default();
    for (keys, old) in &mut opened {
        keys.admit(old, &new, source).await?;
    }
    for (keys, _) in &opened {
        keys.convert(true, &mut tally).await?;
    }
    for (keys, _) in &opened {
        keys.keep_only(&new).await?;
    }
    source.settle_on(&new)?;
    say(&format!(
        "Encrypted {} anew in {}, under the key {}.",
        count(tally.changed, "value"),
        count(opened.len(), "database"),
        new.id
    ));
    if let Source::Variable(name) = source {
        say(&format!("The old key opens nothing now. Put the new one in {name}."));
    }
    report_damage(tally);
    Ok(())
}

fn report_damage(tally: Resealed) {
    if tally.damaged > 0 {
        say(&format!("Left {} unchanged: damaged, and opened by no key.", count(tally.damaged, "value")));
    }
}

async fn decrypt(databases: &[Database], source: &Source) -> Result<()> {
    let mut tally = Resealed::default();
    for (keys, _) in open_all(databases, source, None).await? {
        keys.convert(false, &mut tally).await?;
    }
    say(&format!(
        "Decrypted {}. Remove Orkeon:Encryption, or the next start encrypts them again.",
        count(tally.changed, "value")
    ));
    report_damage(tally);
    Ok(())
}

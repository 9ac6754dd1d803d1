//! What each turn changed: a file's bytes before its first change, and a digest of it after its last.

use anyhow::Result;
use rusqlite::params;

use super::Session;
use crate::store::now;

pub struct Original {
    pub bytes: Vec<u8>,
    pub mode: u32,
}

pub struct Checkpoint {
    pub turn: i64,
    /// A virtual path; empty for the mark that a shell command ran.
    pub path: String,
    /// None if the turn created the file.
    pub before: Option<Original>,
    /// The digest of the file after the turn's last change, which is none for a file that is absent.
    /// That change is recorded before it is made and may have failed, so a second may follow: the one before it.
    after: Option<String>,
}

impl Checkpoint {
    /// Whether the turn left the file with this content.
    pub fn left(&self, content: Option<&[u8]>) -> bool {
        let found = content.map_or("-".into(), crate::words::digest);
        self.after.as_deref().unwrap_or("-").split(' ').any(|digest| digest == found)
    }
}

impl Session {
    /// Await this before the change is made.
    pub fn record(
        &self,
        path: &str,
        before: Option<Original>,
        after: Option<String>,
    ) -> impl Future<Output = Result<()>> + use<> {
        let mut current = self.current.lock();
        current.changed.insert(path.into());
        let job = (self.persists && current.stored).then(|| {
            let id = current.id.clone();
            let turn = *current.turn.get_or_insert_with(now);
            let path = path.to_owned();
            let (bytes, mode) = before.map(|old| (old.bytes, old.mode)).unzip();
            let was = bytes.as_deref().map_or("-".into(), crate::words::digest);
            // If something else changed the file between two writes, the turn's own start is lost.
            const RECORD: &str = "
                INSERT INTO checkpoints VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET
                    before = iif(instr(coalesce(after, '-'), ?7), before, ?4),
                    mode = iif(instr(coalesce(after, '-'), ?7), mode, ?5),
                    after = coalesce(?6, '-') || ' ' || ?7";
            let vault = self.store.vault.clone();
            self.store.run(move |db| {
                let bytes = bytes.map(|bytes| vault.seal_bytes(bytes)).transpose()?;
                Ok(db.execute(RECORD, params![id, turn, path, bytes, mode, after, was]).map(drop)?)
            })
        });
        async { futures::future::OptionFuture::from(job).await.unwrap_or(Ok(())) }
    }

    /// Await this before a command that may change files. It may be the one that frees the disk, so it runs anyway.
    pub async fn record_command(&self) {
        {
            let mut current = self.current.lock();
            if !(self.persists && current.stored) {
                return;
            }
            let (id, turn) = (current.id.clone(), *current.turn.get_or_insert_with(now));
            const MARK: &str = "INSERT OR IGNORE INTO checkpoints (session, turn, path) VALUES (?, ?, '')";
            self.store.write(move |db| Ok(db.execute(MARK, params![id, turn]).map(drop)?));
        }
        self.store.flush().await;
    }

    pub fn changed_files(&self) -> Vec<String> {
        self.current.lock().changed.iter().cloned().collect()
    }

    /// Newest turn first.
    pub async fn checkpoints(&self) -> Result<Vec<Checkpoint>> {
        let id = self.id();
        let read = |row: &rusqlite::Row| {
            let before =
                row.get::<_, Option<_>>(2)?.zip(row.get(3)?).map(|(bytes, mode)| Original { bytes, mode });
            Ok(Checkpoint { turn: row.get(0)?, path: row.get(1)?, before, after: row.get(4)? })
        };
        const LIST: &str = "SELECT turn, path, before, mode, after FROM checkpoints \
             WHERE session = ? ORDER BY turn DESC, path";
        let list = move |db: &rusqlite::Connection| {
            Ok(db.prepare(LIST)?.query_map([id], read)?.collect::<Result<_, _>>()?)
        };
        let mut checkpoints: Vec<Checkpoint> = self.store.run(list).await?;
        for original in checkpoints.iter_mut().filter_map(|checkpoint| checkpoint.before.as_mut()) {
            original.bytes = self.store.vault.open_bytes(&original.bytes)?.into();
        }
        Ok(checkpoints)
    }

    pub fn forget_checkpoint(&self, turn: i64, path: String) {
        let id = self.id();
        const FORGET: &str = "DELETE FROM checkpoints WHERE session = ? AND turn = ? AND path = ?";
        self.store.write(move |db| Ok(db.execute(FORGET, params![id, turn, path]).map(drop)?));
    }
}

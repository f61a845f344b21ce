//! `host gc`.

use super::Session;
use crate::app::gc::{self, GcRequest};
use anyhow::Result;
use std::time::Duration;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Drop what has not changed for this long
    #[arg(long, value_name = "TIME", default_value = "30d", value_parser = super::options::duration)]
    older_than: Duration,
    /// Then drop the oldest, caches first, until this many gigabytes are left
    #[arg(long, value_name = "N", default_value = "20", value_parser = super::options::amount)]
    max_gigabytes: f64,
    /// List what would go, and drop nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn run(
    session: &Session,
    Arguments {
        older_than,
        max_gigabytes,
        dry_run,
    }: Arguments,
) -> Result<u8> {
    let request = GcRequest {
        max_age: older_than,
        max_bytes: (max_gigabytes * 1e9) as u64,
        dry_run,
    };
    let collected = gc::collect(&request, &session.cache, &session.state, &session.tools)?;
    session.show(&collected, || {
        let mut listed = String::new();
        if dry_run {
            listed.extend(
                collected
                    .dropped
                    .iter()
                    .map(|path| format!("{}\n", path.display())),
            );
        }
        let busy = if collected.caches_in_use {
            " A run is using the caches, so they stay too."
        } else {
            ""
        };
        let [freed, kept] =
            [collected.freed_bytes, collected.kept_bytes].map(|bytes| bytes as f64 / 1e6);
        format!(
            "{listed}{} {freed:.1} MB; {kept:.1} MB stay.{busy}",
            if dry_run { "Would drop" } else { "Dropped" }
        )
    })?;
    Ok(0)
}

//! A review in words: for GitHub, for a file, and for the terminal.

mod evidence;
mod letter;
mod markdown;
mod plain;
mod wording;

pub use evidence::Evidence;
pub use letter::letter;
pub use plain::{draft_text, summary_text};

use crate::review::Summary;
use crate::store::files;
use crate::store::run_folder::RunFolder;
use anyhow::Result;

pub const MARKDOWN_FILE: &str = "report.md";

pub fn store(summary: &Summary, folder: &RunFolder) -> Result<()> {
    files::write(&folder.path.join(MARKDOWN_FILE), markdown::report(summary))?;
    files::write_json(&folder.path.join(Summary::FILE), summary)
}

//! A review in words: for GitHub, for a file, and for the terminal.

pub mod board;
mod evidence;
mod html;
mod letter;
mod markdown;
mod plain;
mod rulings;
mod wording;

pub use evidence::Evidence;
pub use letter::letter;
pub use plain::{draft_text, summary_text};
pub use rulings::{RULINGS_ID, closed_in, finding_in};

use crate::review::Summary;
use crate::store::files;
use crate::store::run_folder::RunFolder;
use anyhow::Result;

const MARKDOWN_FILE: &str = "report.md";
pub const HTML_FILE: &str = "report.html";

pub fn store(summary: &Summary, folder: &RunFolder) -> Result<()> {
    files::write(&folder.path.join(MARKDOWN_FILE), markdown::report(summary))?;
    files::write(&folder.path.join(HTML_FILE), html::report(summary, &folder.events().unwrap_or_default())?)?;
    files::write_json(&folder.path.join(Summary::FILE), summary)
}

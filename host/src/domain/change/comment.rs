//! A comment in a pull request's discussion.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub struct Comment {
    pub id: String,
    pub reply_to: Option<String>,
    pub author: String,
    pub created_at: String,
    pub body: String,
    pub path: Option<String>,
    pub line: Option<u32>,
}

//! In a test, a gated call runs nothing: it gets a recorded answer.

use super::case::Case;
use crate::capability::Capabilities;
use crate::error::refusal;
use crate::guest::{Calls, Function};
use crate::store::record::Entry;
use crate::store::run_folder::RunFolder;
use crate::text;
use anyhow::Result;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::sync::Arc;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recorded {
    function: String,
    /// Null matches any.
    #[serde(default, deserialize_with = "json_in_text")]
    arguments: Value,
    #[serde(deserialize_with = "json_in_text")]
    answer: Value,
}

/// TOML has no null, so JSON goes in a string.
fn json_in_text<'de, D: Deserializer<'de>>(source: D) -> Result<Value, D::Error> {
    serde_json::from_str(&String::deserialize(source)?).map_err(serde::de::Error::custom)
}

pub struct Answers<'a> {
    pub capabilities: Capabilities<'a>,
    unused: Vec<Recorded>,
}

impl<'a> Answers<'a> {
    pub fn new(capabilities: Capabilities<'a>, case: &Case) -> Result<Self> {
        let mut unused = case.answers.clone();
        let passes = case.answers_from.as_deref().map(|run| RunFolder::open(run)?.passes()).transpose()?;
        for (_, record) in passes.iter().flatten() {
            for entry in &record.entries {
                if let Entry::Call { function, arguments, answer } = entry
                    && Function::is_gated_id(function)
                {
                    unused.push(Recorded {
                        function: function.clone(),
                        arguments: arguments.clone(),
                        answer: record.answer(answer)?,
                    });
                }
            }
        }
        Ok(Self { capabilities, unused })
    }
}

impl Calls for Answers<'_> {
    fn call(&mut self, function: &Function, arguments: &Value) -> Result<Arc<Value>> {
        let id = function.id();
        let fits = |recorded: &Recorded| {
            recorded.function == id && (recorded.arguments.is_null() || recorded.arguments == *arguments)
        };
        match self.unused.iter().position(fits) {
            _ if !function.is_gated() => self.capabilities.call(function, arguments),
            Some(index) => Ok(self.capabilities.take_recorded(function, self.unused.remove(index).answer)),
            None if function.extension.is_none() => Ok(serde_json::json!({"err": "not-configured"}).into()),
            None => Err(refusal(
                format!("the case holds no answer for {}", text::shorten(&arguments.to_string(), 500)),
                format!("a test runs no command; add [[answers]] with function = {id:?}"),
            )),
        }
    }
}

//! The flags that say how to review, which `review`, `sweep` and `eval` share.

use super::Session;
use anyhow::Result;
use host::error::refusal;
use host::guest::Program;
use host::review::{self, Request, Selection, Writer};
use host::settings::Budget;
use host::source::Source;
use host::store::database::Delivery;
use host::text;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Options {
    /// anthropic, openai, openrouter or local, then the model's name; or replay/RUN, for a past run's turns
    #[arg(long, value_name = "PROVIDER/NAME", conflicts_with = "program")]
    model: Option<String>,
    /// quick, standard, deep, or one of your own [default: the repository's, else standard; with --program, quick]
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// A .rs or .wasm program to run in place of the model
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// The language of the findings and the summary
    #[arg(long)]
    language: Option<String>,
    /// Deliver only P0 to P2, and no minor finding
    #[arg(long, conflicts_with = "full")]
    major_only: bool,
    /// Deliver every minor finding, not only three
    #[arg(long)]
    full: bool,
    /// Stop after this many minutes [default: 90]
    #[arg(long, value_name = "N", value_parser = amount)]
    budget_minutes: Option<f64>,
    /// Ask no model after this many tokens [default: 10000000]
    #[arg(long, value_name = "N")]
    budget_tokens: Option<u64>,
    /// Ask no model after this many dollars
    #[arg(long, value_name = "N", value_parser = amount)]
    budget_usd: Option<f64>,
    /// Stop when nothing has happened for this many minutes [default: 15]
    #[arg(long, value_name = "N", value_parser = amount)]
    stall_minutes: Option<f64>,
}

pub fn amount(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|number: &f64| *number >= 0.0).ok_or("give a number that is not negative")
}

impl Options {
    pub fn budget(&self, usual: Budget) -> Budget {
        Budget {
            minutes: self.budget_minutes.unwrap_or(usual.minutes),
            tokens: self.budget_tokens.unwrap_or(usual.tokens),
            usd: self.budget_usd.or(usual.usd),
            stall_minutes: self.stall_minutes.unwrap_or(usual.stall_minutes),
        }
    }

    /// A review that delivers nothing. `budget` is its own.
    pub fn request(&self, session: &Session, source: Source, budget: Budget) -> Result<Request> {
        let settings = &session.setup.settings;
        let repo = settings.repo(&source.repository(&session.setup.tools));
        let preset = self
            .preset
            .clone()
            .or(self.program.as_ref().map(|_| "quick".into()))
            .or(repo.preset)
            .unwrap_or("standard".into());
        let stand_in =
            match (&self.program, self.model.as_deref().and_then(|model| model.strip_prefix("replay/"))) {
                (Some(path), _) => Some(Writer::Program {
                    name: path.file_name().unwrap_or_default().display().to_string(),
                    program: Program::read(path)?,
                }),
                (_, Some(run)) => Some(Writer::Stored(session.find_run(run)?)),
                _ => None,
            };
        let mut seats = review::seats(settings, &preset)?;
        for seat in &mut seats {
            seat.writers = match &stand_in {
                Some(writer) => vec![writer.clone()],
                None => {
                    session.models_for(seat, self.model.as_deref())?.into_iter().map(Writer::Model).collect()
                }
            };
            let unpriced =
                seat.writers.iter().map(Writer::label).find(|model| settings.price(model).is_none());
            if let Some(model) = unpriced.filter(|_| budget.usd.is_some() && stand_in.is_none()) {
                let advice = format!(
                    "add [prices.{model:?}] with `input` and `output`, in dollars for a million tokens"
                );
                return Err(refusal(
                    format!("{model} has no price, so a budget in dollars cannot hold"),
                    advice,
                ));
            }
        }
        Ok(Request {
            source,
            preset,
            seats,
            budget,
            within: None,
            selection: match (self.major_only, self.full) {
                (true, _) => Selection::MajorOnly,
                (_, true) => Selection::Full,
                _ => Selection::Usual,
            },
            language: self
                .language
                .clone()
                .or(repo.language)
                .map(|name| text::shorten(&text::one_line(&name), 80)),
            out: None,
            delivery: Delivery::NotWanted,
            dry_run: false,
            force: false,
            include_closed: false,
            is_isolated: false,
        })
    }
}

pub fn duration(typed: &str) -> Result<Duration, &'static str> {
    let (number, unit) = typed.trim().split_at(typed.trim().trim_end_matches(char::is_alphabetic).len());
    let seconds = [("s", 1.0), ("", 60.0), ("m", 60.0), ("h", 3600.0), ("d", 86_400.0)]
        .into_iter()
        .find(|(name, _)| *name == unit);
    let time = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(seconds)
        .and_then(|(number, (_, seconds))| Duration::try_from_secs_f64(number * seconds).ok());
    time.ok_or("give a time such as 90s, 30m, 2h or 7d")
}

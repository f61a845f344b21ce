//! What every command starts from.

use super::environment::{self, Environment};
use super::terminal;
use anyhow::Result;
use host::error::refusal;
use host::jail::Tools;
use host::pr::locator::{self, Locator};
use host::settings::Settings;
use host::setup::Setup;
use host::snapshot::git::Repository;
use host::source::Source;
use host::store::database::Database;
use host::store::run_folder::RunFolder;
use serde::Serialize;
use std::path::Path;

pub struct Session {
    pub setup: Setup,
    pub environment: Environment,
    pub json: bool,
}

impl Session {
    pub fn open(config: Option<&Path>, json: bool) -> Result<Self> {
        let default = environment::folder("XDG_CONFIG_HOME", ".config")?.join("config.toml");
        let settings = config
            .or(Some(default.as_path()).filter(|path| path.exists()))
            .map(Settings::load)
            .transpose()?;
        let tools = Tools::new(|name| std::env::var_os(name));
        let environment = Environment::read(&tools)?;
        let (cache, state) = (
            environment::folder("XDG_CACHE_HOME", ".cache")?,
            environment::folder("XDG_STATE_HOME", ".local/state")?,
        );
        let mut setup = Setup::new(settings.unwrap_or_default(), tools, cache, state)?;
        setup.secret_files =
            vec![default.with_file_name(".env"), setup.settings.folder.join(".env"), ".env".into()];
        let named = setup
            .extensions
            .values()
            .flat_map(|backing| &backing.settings.env)
            .chain(&setup.settings.hook.env);
        setup.operators_env = named.filter_map(|name| Some((name.clone(), environment.get(name)?))).collect();
        Ok(Self { setup, environment, json })
    }

    /// The first SIGINT or SIGTERM asks for a stop at a safe point, and a second ends the process.
    pub fn catch_signals(&self) -> Result<()> {
        for signal in [libc::SIGINT, libc::SIGTERM] {
            signal_hook::flag::register_conditional_default(signal, self.setup.interrupted.clone())?;
            signal_hook::flag::register(signal, self.setup.interrupted.clone())?;
        }
        Ok(())
    }

    /// Reads `<pr>`.
    pub fn source(&self, typed: &str) -> Result<Source> {
        let here = || std::env::current_dir();
        match locator::parse(typed)? {
            Locator::Remote { host, repository, number } => {
                Source::on_github(self.github(host.as_deref())?, &repository, number)
            }
            Locator::Number(number) => {
                let origin =
                    Repository::discover(&self.setup.tools, &here()?).ok().and_then(|clone| clone.origin());
                let (host, repository) = origin.ok_or_else(|| {
                    refusal("the working folder is not a clone of a GitHub repository", locator::FORMS)
                })?;
                Source::on_github(self.github(Some(&host))?, &repository, number)
            }
            Locator::Range { base, head } => Ok(Source::Range { folder: here()?, base, head }),
            Locator::Recording(folder) => Ok(Source::Recording(folder)),
        }
    }

    /// Reads `<run>`. A folder needs no database, so it opens on any machine.
    pub fn find_run(&self, name: &str) -> Result<RunFolder> {
        match RunFolder::is_at(Path::new(name)) {
            true => RunFolder::open(Path::new(name)),
            false => Database::open(&self.setup.state)?.find(name),
        }
    }

    /// Prints a command's result, as JSON or in words.
    pub fn show(&self, data: &impl Serialize, words: impl FnOnce() -> String) -> Result<()> {
        if self.json {
            return terminal::print_json(data);
        }
        terminal::print(&words());
        Ok(())
    }
}

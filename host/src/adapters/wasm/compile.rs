//! From source text to native code, with a cache at each step.

use super::interface::Interface;
use super::rustc::Toolchain;
use super::state::{GUEST_STACK_BYTES, State};
use super::{imports, sdk, trial_program};
use crate::adapters::jail::child::Job;
use crate::adapters::jail::{Tools, compiler};
use crate::config::Limits;
use crate::util::error::{refusal, tells_of_a_full_disk};
use crate::util::{cache_file, files, text};
use anyhow::{Context, Result};
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use wasmtime::component::{Component, InstancePre};
use wasmtime::{Config, Engine, OptLevel};

/// The hidden command by which the host runs Cranelift in a process that it can jail and kill.
pub(crate) const PRECOMPILE_COMMAND: &str = "precompile";
const MAX_SOURCE_BYTES: u64 = 1 << 20;
const MAX_COMPONENT_BYTES: u64 = 32 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Program {
    Source(String),
    Component(Vec<u8>),
}

impl Program {
    pub fn read(path: &Path) -> Result<Self> {
        if path.extension().is_none_or(|end| end != "wasm") {
            return text::read_typed(path, MAX_SOURCE_BYTES).map(Self::Source);
        }
        let read = || text::read_limited(fs::File::open(path)?, MAX_COMPONENT_BYTES);
        read()
            .map(Self::Component)
            .with_context(|| format!("cannot read {}", path.display()))
    }

    /// The compiler's errors, with the person's file in place of the name that it had in the jail.
    pub fn blame(file: &Path, errors: &str) -> String {
        if Self::is_at_fault(errors) {
            return format!(
                "the program does not compile:\n{}",
                errors.replace("--> main.rs:", &format!("--> {}:", file.display()))
            );
        }
        format!("{} cannot run:\n{errors}", file.display())
    }

    /// Whether rustc's errors point into the program's own source.
    pub fn is_at_fault(errors: &str) -> bool {
        errors.contains("--> main.rs:")
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Source(source) => source.as_bytes(),
            Self::Component(component) => component,
        }
    }
}

/// A program that is checked, linked and ready to run any number of times.
pub struct Compiled {
    pub component: Vec<u8>,
    pub(super) linked: InstancePre<State>,
}

/// Compiles and runs programs against one interface.
pub struct GuestRuntime {
    pub interface: Arc<Interface>,
    pub limits: Limits,
    pub(super) engine: Engine,
    pub(super) tools: Tools,
    pub(super) cache: PathBuf,
    sdk: Mutex<Option<Arc<(Toolchain, PathBuf)>>>,
}

impl GuestRuntime {
    pub fn new(interface: Interface, limits: Limits, tools: &Tools, cache: &Path) -> Result<Self> {
        let tools = tools.clone();
        let cache = cache.into();
        Ok(Self {
            interface: interface.into(),
            limits,
            engine: engine()?,
            tools,
            cache,
            sdk: Mutex::default(),
        })
    }

    /// Finds a missing toolchain or jail, before a model's time is spent.
    pub fn check(&self) -> Result<()> {
        compiler::check()?;
        Toolchain::find(&self.tools, &self.cache).map(drop)
    }

    pub(super) fn sdk(&self) -> Result<Arc<(Toolchain, PathBuf)>> {
        let mut sdk = self.sdk.lock().unwrap();
        if let Some(built) = &*sdk {
            return Ok(built.clone());
        }
        let toolchain = Toolchain::find(&self.tools, &self.cache)?;
        let folder = sdk::built(&self.interface, &toolchain, &self.cache)?;
        Ok(sdk.insert(Arc::new((toolchain, folder))).clone())
    }

    /// The outer error is the host's own; the inner one is for the program's writer.
    pub fn compile(&self, program: &Program) -> Result<Result<Compiled, String>> {
        let (component, native) = match self.build(program)? {
            Ok(built) => built,
            Err(errors) => {
                if matches!(program, Program::Source(_)) {
                    self.rule_out_the_machine(&errors)?;
                }
                return Ok(Err(errors));
            }
        };
        let linked = imports::link(&self.engine, &native, &self.interface);
        Ok(linked.map(|linked| Compiled { component, linked }))
    }

    /// Whether the program is a component that was built for another version of the WIT.
    pub fn is_for_another_version(&self, program: &Program) -> Result<bool> {
        let built = self.build(program)?;
        Ok(built.is_ok_and(|(_, native)| imports::other_version(&self.engine, &native).is_some()))
    }

    /// A failure that points at no line of the program may be the machine's, and a model cannot mend that.
    fn rule_out_the_machine(&self, errors: &str) -> Result<()> {
        if errors.contains("--> main.rs:") {
            return Ok(());
        }
        let cause = if tells_of_a_full_disk(errors) {
            errors.to_owned()
        } else {
            let trial = Program::Source(trial_program::source());
            match self.with_default_limits()?.build(&trial)? {
                Ok(_) => return Ok(()),
                Err(cause) => cause,
            }
        };
        let problem = format!(
            "this machine cannot compile any program, in {}: {cause}",
            self.cache.display()
        );
        Err(refusal(
            problem,
            "check that disk's free space and `ulimit -a`; `host doctor` tries each part",
        ))
    }

    /// The operator's limits are for the model's programs, and may be too tight for any.
    pub(super) fn with_default_limits(&self) -> Result<Self> {
        Self::new(
            Interface::load(self.interface.files.clone())?,
            Limits::default(),
            &self.tools,
            &self.cache,
        )
    }

    /// The component, and its native code.
    pub(super) fn build(&self, program: &Program) -> Result<Result<(Vec<u8>, Component), String>> {
        let component = match program {
            Program::Component(bytes) => bytes.clone(),
            Program::Source(source) => {
                let name = text::digest([source, &sdk::version(&self.interface)]) + ".wasm";
                match cache_file::read(&self.programs(), &name) {
                    Some(component) => component,
                    None => match self.component_of(source)? {
                        Ok(component) => {
                            cache_file::write(&self.programs(), &name, &component)?;
                            component
                        }
                        Err(errors) => return Ok(Err(errors)),
                    },
                }
            }
        };
        tracing::debug!(bytes = component.len(), "component");
        Ok(self
            .native_code_of(&component)?
            .map(|native| (component, native)))
    }

    fn programs(&self) -> PathBuf {
        self.cache.join("programs")
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(self.limits.compile_seconds.get().into())
    }

    fn scratch(&self) -> Result<tempfile::TempDir> {
        let programs = self.programs();
        let made = tempfile::Builder::new()
            .prefix(files::UNFINISHED_PREFIX)
            .tempdir_in(files::make_folder(&programs)?);
        made.with_context(|| format!("cannot write in {}", programs.display()))
    }

    fn component_of(&self, source: &str) -> Result<Result<Vec<u8>, String>> {
        if source.len() as u64 > MAX_SOURCE_BYTES {
            return Ok(Err(format!(
                "the source is over the limit of {MAX_SOURCE_BYTES} bytes"
            )));
        }
        let sdk = self.sdk()?;
        let scratch = self.scratch()?;
        fs::write(scratch.path().join("main.rs"), source).context("cannot write the program")?;
        // Optimising would cost more time than any review program runs for.
        let arguments = [
            "main.rs",
            "-Copt-level=0",
            "-Cdebug-assertions=off",
            "-Cstrip=symbols",
            "-Ccodegen-units=2",
            "-Cembed-bitcode=no",
            "-Clink-arg=--threads=1",
        ];
        if let Err(errors) =
            sdk.0
                .build_program(&arguments, scratch.path(), &sdk.1, self.timeout())?
        {
            return Ok(Err(errors));
        }
        let Ok(built) = fs::File::open(scratch.path().join("main.wasm")) else {
            return Ok(Err(
                "the compiler made no program: it needs a `fn main`, and no crate attributes"
                    .into(),
            ));
        };
        let Ok(component) = text::read_limited(built, MAX_COMPONENT_BYTES) else {
            return Ok(Err(format!(
                "the component is over the limit of {} MB",
                MAX_COMPONENT_BYTES >> 20
            )));
        };
        Ok(Ok(component))
    }

    /// Changes whenever the engine would make other native code.
    pub(super) fn engine_hash(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new()
            .hash_one(self.engine.precompile_compatibility_hash())
    }

    fn native_code_of(&self, component: &[u8]) -> Result<Result<Component, String>> {
        let engine = self.engine_hash();
        let name = text::digest([component, &engine.to_le_bytes()]) + ".native";
        // SAFETY: only this function writes such entries, in the host's own cache, and their checksum holds.
        // Their content is always this engine's own output; nothing precompiled is taken from outside.
        if let Some(cached) = cache_file::read(&self.programs(), &name)
            && let Ok(native) = unsafe { Component::deserialize(&self.engine, cached) }
        {
            return Ok(Ok(native));
        }
        let scratch = self.scratch()?;
        let host = PathBuf::from("/proc/self/exe");
        let mut cranelift = compiler::command(
            &host,
            std::slice::from_ref(&host),
            scratch.path(),
            self.timeout(),
        )?;
        let job = Job::new(cranelift.arg(PRECOMPILE_COMMAND), self.timeout());
        let exit = Job {
            input: component,
            max_output: 512 << 20,
            ..job
        }
        .run()?;
        if !exit.succeeded() {
            return Ok(Err(format!(
                "the component cannot be compiled: {:#}",
                exit.into_text().unwrap_err()
            )));
        }
        cache_file::write(&self.programs(), &name, &exit.stdout)?;
        // SAFETY: this engine has just made it.
        Ok(Ok(unsafe {
            Component::deserialize(&self.engine, &exit.stdout)
        }?))
    }
}

pub(crate) fn precompile(component: &[u8]) -> Result<Vec<u8>> {
    Ok(engine()?.precompile_component(component)?)
}

fn engine() -> Result<Engine> {
    let mut config = Config::new();
    config
        .cranelift_opt_level(OptLevel::None)
        .consume_fuel(true)
        .epoch_interruption(true);
    // A replay must give the same bytes on any processor.
    config
        .cranelift_nan_canonicalization(true)
        .wasm_relaxed_simd(false)
        .wasm_memory64(false);
    config
        .native_unwind_info(false)
        .generate_address_map(false)
        .max_wasm_stack(GUEST_STACK_BYTES);
    Ok(Engine::new(&config)?)
}

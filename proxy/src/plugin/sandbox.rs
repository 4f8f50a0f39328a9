//! The WebAssembly engine: pooled instances, a clock for time limits, and compiled code cached on disk.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker};
use wasmtime::{Cache, CacheConfig, Config, Enabled, Engine, PoolingAllocationConfig, Result, format_err};

use super::instance::Guard;
use super::transcript::Transcript;
use super::wasi;

const MAX_FRAMES: usize = 32;

/// Time limits are counted in these.
pub const TICK: Duration = Duration::from_millis(2);

/// Instances alive at once, over all plugins. Each reserves address space, not memory.
const SLOTS: u32 = 256;

/// Up to this much of an instance's memory is wiped in place, which is cheaper than faulting it in again.
const KEPT_RESIDENT: usize = 1 << 20;

pub const MAX_TABLE_ELEMENTS: usize = 100_000;

const PACKAGE: &str = "hornwork:plugin/";
pub const VERSION: &str = "0.1.0";
/// What a plugin's version must start with.
const COMPATIBLE: &str = "0.1.";

pub struct Sandbox {
    engine: Engine,
    transcript: Option<Arc<Transcript>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum World {
    Protocol,
    Validator,
}

impl World {
    pub fn name(self) -> &'static str {
        match self {
            Self::Protocol => "protocol",
            Self::Validator => "validator",
        }
    }
}

pub struct Compiled {
    digest: [u8; 32],
    component: Component,
    pub(super) transcript: Option<Arc<Transcript>>,
}

impl Sandbox {
    pub fn for_serving(cache_dir: &Path) -> anyhow::Result<Self> {
        let mut place = CacheConfig::new();
        place.with_directory(cache_dir);
        cache(place).and_then(|cache| Self::start(Some(cache), None)).map_err(not_started)
    }

    /// A cache holds native code, so a command uses the user's own, if they have one, and none that a configuration names.
    pub fn for_command(transcript: Option<Arc<Transcript>>) -> anyhow::Result<Self> {
        Self::start(cache(CacheConfig::new()).ok(), transcript).map_err(not_started)
    }

    fn start(cache: Option<Cache>, transcript: Option<Arc<Transcript>>) -> Result<Self> {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_component_instances(SLOTS)
            .total_core_instances(SLOTS * 64)
            .total_memories(SLOTS)
            .total_tables(SLOTS * 2)
            .max_memories_per_component(1)
            // An interpreter has many modules and functions.
            .max_component_instance_size(16 << 20)
            .max_core_instance_size(16 << 20)
            .table_elements(MAX_TABLE_ELEMENTS)
            .linear_memory_keep_resident(KEPT_RESIDENT)
            .table_keep_resident(KEPT_RESIDENT)
            .pagemap_scan(Enabled::Auto);
        let mut config = Config::new();
        config
            .allocation_strategy(pool)
            .epoch_interruption(true)
            .wasm_backtrace_max_frames(transcript.as_ref().and(NonZeroUsize::new(MAX_FRAMES)));
        config.cache(cache);
        let engine = Engine::new(&config)?;
        let ticked = engine.weak();
        std::thread::Builder::new().name("plugin-clock".into()).spawn(move || {
            while ticked.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(TICK);
            }
        })?;
        Ok(Self { engine, transcript })
    }

    /// Compiles `bytes`, unless one of `known` was compiled from the same.
    pub fn compile<'a>(
        &self,
        bytes: &[u8],
        mut known: impl Iterator<Item = &'a Arc<Compiled>>,
    ) -> Result<Arc<Compiled>> {
        let digest = Sha256::digest(bytes).into();
        match known.find(|compiled| compiled.digest == digest) {
            Some(compiled) => Ok(compiled.clone()),
            None => Ok(Arc::new(Compiled {
                digest,
                component: Component::from_binary(&self.engine, bytes)?,
                transcript: self.transcript.clone(),
            })),
        }
    }
}

impl Compiled {
    pub fn engine(&self) -> &Engine {
        self.component.engine()
    }

    pub fn export(&self, interface: &str, function: &str) -> Result<ComponentExportIndex> {
        let found = self.component.get_export_index(None, interface);
        found
            .and_then(|interface| self.component.get_export_index(Some(&interface), function))
            .ok_or_else(|| format_err!("`{interface}` has no `{function}`"))
    }

    pub fn imports(&self) -> Vec<String> {
        self.component.component_type().imports(self.engine()).map(|(name, _)| name.to_owned()).collect()
    }

    /// With the version of the contract that it was built for.
    pub fn world(&self) -> Option<(World, String)> {
        self.component.component_type().exports(self.engine()).find_map(|(name, _)| {
            let (interface, version) = name.strip_prefix(PACKAGE)?.split_once('@')?;
            let worlds = [("codec", World::Protocol), ("reader", World::Validator)];
            worlds.into_iter().find(|(own, _)| *own == interface).map(|(_, world)| (world, version.to_owned()))
        })
    }

    /// Fails with a sentence that follows the plugin's name.
    pub(super) fn link(&self, mut linker: Linker<Guard>, world: World) -> Result<InstancePre<Guard>, String> {
        match self.world() {
            Some((_, version)) if !version.starts_with(COMPATIBLE) => {
                return Err(format!(
                    "was built for version {version} of the contract, and this proxy has {VERSION}; rebuild it against that"
                ));
            }
            Some((World::Validator, _)) if world == World::Protocol => {
                return Err(
                    "is for the `validator` world, not `protocol`; name it as an issuer's `validator`".to_owned()
                );
            }
            Some((World::Protocol, _)) if world == World::Validator => {
                return Err("is for the `protocol` world, not `validator`; name it as a route's `protocol`".to_owned());
            }
            _ => {}
        }
        let is_offered = |import: &String| match import.strip_prefix(PACKAGE).and_then(|rest| rest.split_once('@')) {
            Some((interface, _)) => interface == "types" || (interface == "host" && world == World::Validator),
            None => import.starts_with("wasi:"),
        };
        if let Some(import) = self.imports().into_iter().find(|import| !is_offered(import)) {
            return Err(format!("imports `{import}`, which the host does not offer to a {} plugin", world.name()));
        }
        self.world().ok_or_else(|| misfit(world, "it exports none of its interfaces"))?;
        let linked = wasi::define(&mut linker, &self.component).and_then(|()| linker.instantiate_pre(&self.component));
        linked.map_err(|error| misfit(world, error))
    }
}

pub(super) fn misfit(world: World, why: impl std::fmt::Display) -> String {
    format!("does not fit the `{}` world of hornwork:plugin@{VERSION}: {why:#}", world.name())
}

fn cache(mut config: CacheConfig) -> Result<Cache> {
    // By default it packs a much-used entry again, which takes some 170 MiB.
    config.with_optimized_compression_usage_counter_threshold(u64::MAX);
    Cache::new(config)
}

fn not_started(error: wasmtime::Error) -> anyhow::Error {
    anyhow::anyhow!("cannot start the plugin sandbox: {error:#}")
}

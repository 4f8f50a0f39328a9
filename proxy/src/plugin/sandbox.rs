//! The WebAssembly engine: pooled instances, a clock for time limits, and compiled code cached on disk.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker};
use wasmtime::{Cache, CacheConfig, Config, Enabled, Engine, PoolingAllocationConfig, Result, bail, format_err};

/// Time limits are counted in these.
pub const TICK: Duration = Duration::from_millis(2);

/// Instances alive at once, over all plugins. Each reserves address space, not memory.
const SLOTS: u32 = 256;

/// Up to this much of an instance's memory is wiped in place, which is cheaper than faulting it in again.
const KEPT_RESIDENT: usize = 1 << 20;

pub const MAX_TABLE_ELEMENTS: usize = 100_000;

pub struct Sandbox(Engine);

pub struct Compiled {
    digest: [u8; 32],
    component: Component,
}

impl Sandbox {
    pub fn new(cache_dir: Option<&Path>) -> anyhow::Result<Self> {
        Self::start(cache_dir).map_err(|error| anyhow::anyhow!("cannot start the plugin sandbox: {error:#}"))
    }

    fn start(cache_dir: Option<&Path>) -> Result<Self> {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_component_instances(SLOTS)
            .total_core_instances(SLOTS * 8)
            .total_memories(SLOTS)
            .total_tables(SLOTS * 2)
            .max_memories_per_component(1)
            .table_elements(MAX_TABLE_ELEMENTS)
            .linear_memory_keep_resident(KEPT_RESIDENT)
            .table_keep_resident(KEPT_RESIDENT)
            .pagemap_scan(Enabled::Auto);
        let mut config = Config::new();
        config.allocation_strategy(pool).epoch_interruption(true).wasm_backtrace_max_frames(None);
        if let Some(folder) = cache_dir {
            let mut cache = CacheConfig::new();
            cache.with_directory(folder);
            config.cache(Some(Cache::new(cache)?));
        }
        let engine = Engine::new(&config)?;
        let ticked = engine.weak();
        std::thread::Builder::new().name("plugin-clock".into()).spawn(move || {
            while ticked.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(TICK);
            }
        })?;
        Ok(Self(engine))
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
            None => Ok(Arc::new(Compiled { digest, component: Component::from_binary(&self.0, bytes)? })),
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

    /// Standard libraries import WASI whether they use it or not, so it links; every call to it traps.
    pub fn link<T: 'static>(&self, mut linker: Linker<T>, offered: &[&str]) -> Result<InstancePre<T>> {
        for (import, _) in self.component.component_type().imports(self.engine()) {
            if !import.starts_with("wasi:")
                && !offered.iter().any(|name| import.starts_with(&format!("hornwork:plugin/{name}@")))
            {
                bail!("it imports `{import}`, which the host does not offer");
            }
        }
        linker.define_unknown_imports_as_traps(&self.component)?;
        linker.instantiate_pre(&self.component)
    }
}

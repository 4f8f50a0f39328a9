//! Protocol plugins: WebAssembly components, each call in a new instance under limits.

pub mod contract;
mod instance;
mod sandbox;

use std::sync::Arc;

use hornwork_json::Document;
use wasmtime::component::Linker;

pub use sandbox::{Compiled, Sandbox};

use self::contract::{Checked, Context, Description, Problem, Rejection, Reply, Request, Response, lend};
use self::instance::{Guard, Runner};
use crate::config;
use crate::domain::{Name, PluginFault, Refusal};

/// The components that the binary carries, as `scripts/build-components` made them.
pub const BUILT_IN: [(&str, &[u8]); 1] = [("samp", include_bytes!("../../components/samp.wasm"))];

pub struct Plugin {
    pub name: Name,
    pub manifest: Description,
    pub compiled: Arc<Compiled>,
    runner: Runner,
    exports: contract::ProtocolPre<Guard>,
}

impl Plugin {
    /// Fails with a sentence that follows the plugin's name.
    pub fn start(name: Name, compiled: Arc<Compiled>, limits: &config::Plugin) -> Result<Self, String> {
        let exports = compiled
            .link(Linker::new(compiled.engine()))
            .and_then(contract::ProtocolPre::new)
            .map_err(|error| format!("does not fit the `protocol` world of {}: {error:#}", contract::PACKAGE))?;
        let runner = Runner::new(compiled.engine().clone(), limits);
        let manifest = runner
            .run_here(|store| exports.instantiate(&mut *store)?.hornwork_plugin_codec().call_manifest(store))
            .map_err(|fault| format!("{fault} while starting"))?;
        Ok(Self { name, manifest, compiled, runner, exports })
    }

    /// Blocks, so it is for loading only.
    pub fn check(
        &self,
        settings: &Document,
        document: Option<(&str, Option<&Document>)>,
    ) -> Result<Result<Checked, Vec<Problem>>, Refusal> {
        let document = document.map(|(agent, content)| contract::Document { agent, content: content.map(lend) });
        let checked = self.runner.run_here(|store| {
            self.exports.instantiate(&mut *store)?.hornwork_plugin_codec().call_check(
                store,
                lend(settings),
                document.clone(),
            )
        });
        checked.map_err(|fault| self.fault(fault))
    }

    pub async fn describe(&self, context: Context<'_>, request: Request<'_>) -> Result<contract::Verdict, Refusal> {
        self.call(|codec, store| codec.call_describe(store, context.clone(), request.clone())).await
    }

    pub async fn review(
        &self,
        context: Context<'_>,
        reply: Reply<'_>,
        memo: &str,
    ) -> Result<contract::ReplyVerdict, Refusal> {
        self.call(|codec, store| codec.call_review(store, context.clone(), reply.clone(), memo)).await
    }

    pub async fn refuse(&self, rejection: Rejection<'_>) -> Result<Response, Refusal> {
        self.call(|codec, store| codec.call_refuse(store, rejection.clone())).await
    }

    /// The plugin's own refusal, if its code is one that the audit log may hold.
    pub fn refusal(&self, code: String, detail: String) -> Refusal {
        if self.manifest.refusal_codes.contains(&code) {
            Refusal::Protocol { code, detail }
        } else {
            self.malformed("a refusal code that its manifest does not list")
        }
    }

    pub fn malformed(&self, what: &'static str) -> Refusal {
        self.fault(PluginFault::Malformed(what))
    }

    fn fault(&self, fault: PluginFault) -> Refusal {
        Refusal::Plugin(self.name.clone(), fault)
    }

    async fn call<T>(
        &self,
        call: impl Fn(&contract::Guest, &mut wasmtime::Store<Guard>) -> wasmtime::Result<T>,
    ) -> Result<T, Refusal> {
        let answer =
            self.runner.run(|store| call(self.exports.instantiate(&mut *store)?.hornwork_plugin_codec(), store));
        answer.await.map_err(|fault| self.fault(fault))
    }
}

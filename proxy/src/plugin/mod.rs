//! Plugins: WebAssembly components, each call in a new instance under limits.

pub mod contract;
mod input;
mod instance;
mod sandbox;
pub mod signature;
mod transcript;
mod validator;
mod wasi;

use std::sync::Arc;

use hornwork_json::Document;
use wasmtime::Store;
use wasmtime::component::{ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Linker, Lower};

pub use input::{Caller, Context, Found, Rejection, Reply, Request};
pub use sandbox::{Compiled, Sandbox, World};
pub use transcript::{Call, Transcript};
pub use validator::bindings::exports::hornwork::plugin::reader::{Outcome, Recommendation};
pub use validator::{Anchor, Reading, Validator};

use self::contract::{Checked, Description, Problem, Response, lend};
use self::input::lend_headers;
use self::instance::{Guard, Runner};
use crate::config;
use crate::domain::{Name, PluginFault, Refusal};

/// The components that the binary carries, as `scripts/build-components` made them.
pub const BUILT_IN: [(&str, &[u8]); 8] = [
    ("a2a", include_bytes!("../../components/a2a.wasm")),
    ("amp", include_bytes!("../../components/amp.wasm")),
    ("mcp", include_bytes!("../../components/mcp.wasm")),
    ("ammp", include_bytes!("../../components/ammp.wasm")),
    ("samp", include_bytes!("../../components/samp.wasm")),
    ("ed25519-jcs", include_bytes!("../../components/ed25519-jcs.wasm")),
    ("jws", include_bytes!("../../components/jws.wasm")),
    ("ccs", include_bytes!("../../components/ccs.wasm")),
];

/// What an issuer signed, as `attestation` in the WIT describes it.
pub struct Attestation {
    pub outcome: Outcome,
    pub bindings: Vec<(String, String)>,
    pub issued_at: i64,
    pub expires_at: i64,
    pub nonce: String,
    pub challenge: Option<String>,
    pub recommendation: Option<Recommendation>,
    pub findings: Vec<contract::Fact>,
}

pub struct Plugin {
    pub name: Name,
    pub manifest: Description,
    runner: Arc<Runner>,
    instance: InstancePre<Guard>,
    exports: Exports,
}

/// The generated bindings check the type of every function for each new instance. With these, a call pays for its own.
struct Exports {
    check: ComponentExportIndex,
    describe: ComponentExportIndex,
    review: ComponentExportIndex,
    refuse: ComponentExportIndex,
}

impl Plugin {
    /// Fails with a sentence that follows the plugin's name.
    pub fn start(name: Name, compiled: Arc<Compiled>, limits: &config::Plugin) -> Result<Self, String> {
        let misfit = |error: wasmtime::Error| sandbox::misfit(World::Protocol, error);
        let instance = compiled.link(Linker::new(compiled.engine()), World::Protocol)?;
        let world = contract::ProtocolIndices::new(&instance).map_err(misfit)?;
        let export = |function| compiled.export(contract::CODEC, function).map_err(misfit);
        let exports = Exports {
            check: export("check")?,
            describe: export("describe")?,
            review: export("review")?,
            refuse: export("refuse")?,
        };
        let runner = Arc::new(Runner::new(&name, &compiled, limits));
        let started = runner.run_here("manifest", |store| {
            let instance = instance.instantiate(&mut *store)?;
            match world.load(&mut *store, &instance) {
                Ok(plugin) => plugin.hornwork_plugin_codec().call_manifest(store).map(Ok),
                Err(mismatch) => Ok(Err(mismatch)),
            }
        });
        let manifest = started.map_err(|fault| format!("{fault} while starting"))?.map_err(misfit)?;
        Ok(Self { name, manifest, runner, instance, exports })
    }

    /// Blocks, so it is for loading only.
    pub fn check(
        &self,
        settings: &Document,
        document: Option<(&str, Option<&Document>)>,
    ) -> Result<Result<Checked, Vec<Problem>>, Refusal> {
        let document =
            document.map(|(agent, content)| contract::Document { agent, content: content.map(lend), announced: false });
        let arguments = (lend(settings), document);
        self.runner
            .run_here("check", |store| self.invoke(store, self.exports.check, arguments.clone()))
            .map_err(|fault| self.fault(fault))
    }

    /// Checks a document that an agent sent.
    pub async fn check_announced(
        self: &Arc<Self>,
        settings: Arc<Document>,
        agent: Name,
        content: Arc<Document>,
    ) -> Result<Result<Checked, Vec<Problem>>, Refusal> {
        self.call("check", move |plugin, store| {
            let document = contract::Document { agent: &agent, content: Some(lend(&content)), announced: true };
            plugin.invoke(store, plugin.exports.check, (lend(&settings), Some(document)))
        })
        .await
    }

    pub async fn describe(self: &Arc<Self>, context: Context, request: Request) -> Result<contract::Verdict, Refusal> {
        self.call("describe", move |plugin, store| {
            plugin.invoke(
                store,
                plugin.exports.describe,
                (context.lend(&context.lists()), request.lend(&lend_headers(&request.headers))),
            )
        })
        .await
        .inspect(|verdict| self.runner.show(|| transcript::of_verdict(verdict)))
    }

    pub async fn review(
        self: &Arc<Self>,
        context: Context,
        reply: Reply,
        memo: String,
    ) -> Result<contract::ReplyVerdict, Refusal> {
        self.call("review", move |plugin, store| {
            let headers = lend_headers(&reply.headers);
            let reply = contract::Reply {
                status: reply.status.as_u16(),
                headers: &headers,
                body: reply.body.as_deref().map(lend),
            };
            plugin.invoke(store, plugin.exports.review, (context.lend(&context.lists()), reply, memo.as_str()))
        })
        .await
    }

    pub async fn refuse(self: &Arc<Self>, rejection: Rejection) -> Result<Response, Refusal> {
        self.call("refuse", move |plugin, store| {
            plugin.invoke(store, plugin.exports.refuse, (rejection.lend(&lend_headers(&rejection.request.headers)),))
        })
        .await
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

    async fn call<T: Send + 'static>(
        self: &Arc<Self>,
        function: &'static str,
        call: impl Fn(&Self, &mut Store<Guard>) -> wasmtime::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let plugin = self.clone();
        self.runner.run(function, move |store| call(&plugin, store)).await.map_err(|fault| self.fault(fault))
    }

    fn invoke<A, T>(
        &self,
        store: &mut Store<Guard>,
        function: ComponentExportIndex,
        arguments: A,
    ) -> wasmtime::Result<T>
    where
        A: ComponentNamedList + Lower,
        T: Lift,
    {
        let instance = self.instance.instantiate(&mut *store)?;
        let (answer,) = instance.get_typed_func::<A, (T,)>(&mut *store, function)?.call(store, arguments)?;
        Ok(answer)
    }
}

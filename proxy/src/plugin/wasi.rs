//! WASI that grants nothing. Standard libraries call it as they start, so it answers: no environment, no folders, no
//! network. It gives the time and random bytes, and takes log lines. Whatever else is called traps, a wait included.

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker, Resource, ResourceType, Val};
use wasmtime::{Result, StoreContextMut, bail};

use super::instance::{Guard, Refused};
use crate::domain::clock;

/// For one call of the plugin; the rest is dropped.
const MAX_LOG_BYTES: usize = 64 << 10;
const MAX_RANDOM_BYTES: u64 = 64 << 10;

type Answer = fn(StoreContextMut<Guard>, &[Val]) -> Result<Option<Val>>;

/// Under whichever version the component imports.
pub fn define(linker: &mut Linker<Guard>, component: &Component) -> Result<()> {
    let (engine, imports) = (component.engine(), component.component_type());
    for (import, item) in imports.imports(engine) {
        let (Some(interface), ComponentItem::ComponentInstance(instance)) = (import.strip_prefix("wasi:"), item.ty)
        else {
            continue;
        };
        let interface = interface.split('@').next().unwrap_or_default();
        let mut defined = linker.instance(import)?;
        for (name, item) in instance.exports(engine) {
            match item.ty {
                ComponentItem::Resource(_) => defined.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?,
                ComponentItem::ComponentFunc(_) => {
                    let (answer, refused) = (answer_to(interface, name), Refused(format!("{import}#{name}")));
                    defined.func_new(name, move |mut store, _, arguments, results| {
                        let answer = answer.ok_or_else(|| refused.clone())?;
                        store.data().allowance.spend(0)?;
                        // These functions only borrow resources, and must give them back.
                        for argument in arguments {
                            if let Val::Resource(lent) = argument {
                                lent.resource_drop(&mut store)?;
                            }
                        }
                        results.iter_mut().zip(answer(store, arguments)?).for_each(|(result, value)| *result = value);
                        Ok(())
                    })?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn answer_to(interface: &str, function: &str) -> Option<Answer> {
    Some(match (interface, function.rsplit('.').next()?) {
        ("cli/environment", "get-environment" | "get-arguments") | ("filesystem/preopens", _) => {
            |_, _| Ok(Some(Val::List(Vec::new())))
        }
        ("cli/environment" | "cli/terminal-stdin" | "cli/terminal-stdout" | "cli/terminal-stderr", _) => {
            |_, _| Ok(Some(Val::Option(None)))
        }
        ("cli/stdin" | "cli/stdout" | "cli/stderr" | "sockets/instance-network", _) | ("io/streams", "subscribe") => {
            |store, _| Ok(Some(Val::Resource(Resource::<()>::new_own(0).try_into_resource_any(store)?)))
        }
        ("sockets/tcp-create-socket" | "sockets/udp-create-socket", _)
        | ("sockets/ip-name-lookup", "resolve-addresses") => |_, _| result(Err(Val::Enum("access-denied".to_owned()))),
        ("io/streams", "read" | "blocking-read") => |_, _| result(Err(Val::Variant("closed".to_owned(), None))),
        ("io/streams", "check-write") => |_, _| result(Ok(Some(Val::U64(4096)))),
        ("io/streams", "write" | "blocking-write-and-flush" | "flush" | "blocking-flush") => write,
        // Only a stream gives one, and a stream is always ready.
        ("io/poll", "block") => |_, _| Ok(None),
        ("clocks/monotonic-clock", "now") => |_, _| Ok(Some(Val::U64(0))),
        ("clocks/monotonic-clock", "resolution") => |_, _| Ok(Some(Val::U64(1))),
        ("clocks/wall-clock", "now") => |_, _| Ok(Some(datetime(clock::now().as_millisecond().unsigned_abs()))),
        ("clocks/wall-clock", "resolution") => |_, _| Ok(Some(datetime(1))),
        ("random/random" | "random/insecure", "get-random-u64" | "get-insecure-random-u64") => {
            |_, _| random_u64().map(Some)
        }
        ("random/random" | "random/insecure", _) => random_bytes,
        ("random/insecure-seed", _) => |_, _| Ok(Some(Val::Tuple(vec![random_u64()?, random_u64()?]))),
        _ => return None,
    })
}

fn result(result: Result<Option<Val>, Val>) -> Result<Option<Val>> {
    Ok(Some(Val::Result(result.map(|value| value.map(Box::new)).map_err(|error| Some(Box::new(error))))))
}

fn write(mut store: StoreContextMut<Guard>, arguments: &[Val]) -> Result<Option<Val>> {
    if let (Some(log), [_, Val::List(bytes)]) = (&mut store.data_mut().log, arguments) {
        let bytes = bytes.iter().filter_map(|byte| if let Val::U8(byte) = byte { Some(*byte) } else { None });
        log.extend(bytes.take(MAX_LOG_BYTES.saturating_sub(log.len())));
    }
    result(Ok(None))
}

fn datetime(milliseconds: u64) -> Val {
    let nanoseconds = (milliseconds % 1000) as u32 * 1_000_000;
    Val::Record(vec![
        ("seconds".to_owned(), Val::U64(milliseconds / 1000)),
        ("nanoseconds".to_owned(), Val::U32(nanoseconds)),
    ])
}

fn random_u64() -> Result<Val> {
    let mut bytes = [0; 8];
    aws_lc_rs::rand::fill(&mut bytes)?;
    Ok(Val::U64(u64::from_le_bytes(bytes)))
}

fn random_bytes(_: StoreContextMut<Guard>, arguments: &[Val]) -> Result<Option<Val>> {
    let [Val::U64(length @ ..=MAX_RANDOM_BYTES)] = arguments else {
        bail!(Refused("more than 64 KiB of random bytes".to_owned()))
    };
    let mut bytes = vec![0; *length as usize];
    aws_lc_rs::rand::fill(&mut bytes)?;
    Ok(Some(Val::List(bytes.into_iter().map(Val::U8).collect())))
}

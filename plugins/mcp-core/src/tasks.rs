//! Tasks as handles, and the cursor of their list, which on some servers is another caller's task id.

use hornwork_jsonrpc::handle_seconds;
use hornwork_plugin_sdk::json::Value;
use hornwork_plugin_sdk::{Context, Edit, Effect, Grant, Halt, Handle, Note, Plan, Refusal, Release, Source, Want};

use crate::message::fields;
use crate::request::TASK;
use crate::{Call, Code};

const CURSOR: &str = "cursor";

pub fn open(context: &Context, result: Option<Value>, release: &mut Release) -> Result<(), Refusal> {
    let [nested, kind] = fields(result, ["task", "resultType"])?;
    let task = nested.or(result.filter(|_| kind.and_then(Value::as_str) == Some(TASK)));
    let [id, ttl, ttl_ms] = fields(task, ["taskId", "ttl", "ttlMs"])?;
    if let Some(id) = id.and_then(Value::as_str) {
        let promised =
            ttl.or(ttl_ms).and_then(Value::as_f64).map_or(0, |milliseconds| (milliseconds / 1000.0).ceil() as u32);
        release.notes.push(Note::chosen(TASK, id));
        release.effects.push(Effect::OpenHandle(Grant {
            handle: Handle::new(TASK, id),
            ttl_seconds: promised.max(handle_seconds(context)),
            label: 0,
        }));
    }
    Ok(())
}

pub fn seal_cursor(context: &Context, result: Option<Value>, release: &mut Release) -> Result<(), Halt> {
    let [Some(cursor)] = fields(result, ["nextCursor"])? else { return Ok(()) };
    let sealed =
        context.find(CURSOR).ok_or_else(|| Halt::need([Want::new(CURSOR, Source::Seal(cursor.raw().to_owned()))]))?;
    release.edits.push(Edit {
        pointer: "/result/nextCursor".to_owned(),
        value: sealed.content.map(|sealed| sealed.raw().to_owned()),
    });
    Ok(())
}

pub fn unseal_cursor(context: &Context, call: &Call, plan: &mut Plan) -> Result<(), Halt> {
    let Some(cursor) = call.param(CURSOR)? else { return Ok(()) };
    let found = context
        .find(CURSOR)
        .ok_or_else(|| plan.need(CURSOR, Source::Unseal(cursor.as_str().unwrap_or_default().to_owned())))?;
    let json = found
        .content
        .and_then(Value::as_str)
        .ok_or_else(|| Code::InvalidParams.because("this is not a cursor that you were given"))?;
    plan.edits.push(Edit::set("/params/cursor", json));
    Ok(())
}

//! A message and its parts.

use hornwork_plugin_sdk::Refusal;
use hornwork_plugin_sdk::json::{Kind, Value};

use crate::member::Node;
use crate::{Code, Dialect};

const MAX_PARTS: usize = 1024;

pub struct Message<'a> {
    pub node: Node<'a>,
    pub parts: Vec<Part<'a>>,
}

pub struct Part<'a> {
    pub node: Node<'a>,
    pub content: Content<'a>,
    /// The pointer to the content itself.
    pub at: String,
}

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Text(&'a str),
    Data(Value<'a>),
    Url(&'a str),
    Bytes,
}

impl<'a> Message<'a> {
    /// An artifact has the same form.
    pub fn read(node: Node<'a>, dialect: Dialect) -> Result<Self, Refusal> {
        let parts = node.list(&["parts", "content"])?;
        if parts.len() > MAX_PARTS {
            return Err(Code::InvalidParams.because(format!("a message has at most {MAX_PARTS} parts")));
        }
        Ok(Self { parts: parts.into_iter().map(|part| Part::read(part, dialect)).collect::<Result<_, _>>()?, node })
    }
}

impl<'a> Part<'a> {
    /// A part is known by its members, since agents do not need its `kind`.
    fn read(node: Node<'a>, dialect: Dialect) -> Result<Self, Refusal> {
        let file = node.object(&["file"])?;
        let holder = file.as_ref().unwrap_or(&node);
        let strays = file.as_ref().map(|_| node.get(&["url", "raw"])).transpose()?.flatten();
        let text = node.of_kind(&["text"], Kind::String)?;
        let url = holder.of_kind(&["url", "uri", "fileWithUri"], Kind::String)?;
        let (content, inner) =
            match (text, node.get(&["data"])?, url, holder.get(&["raw", "bytes", "fileWithBytes"])?, strays) {
                (Some(text), None, None, None, None) => (Content::Text(text.value.as_str().unwrap_or_default()), text),
                (None, Some(data), None, None, None) => {
                    unwrap(&node, data, dialect).map(|data| (Content::Data(data.value), data))?
                }
                (None, None, Some(url), None, None) => (Content::Url(url.value.as_str().unwrap_or_default()), url),
                (None, None, None, Some(bytes), None) => (Content::Bytes, bytes),
                _ => return Err(Code::InvalidParams.because("a part holds exactly one of a text, a file and data")),
            };
        Ok(Self { node, content, at: inner.at })
    }
}

/// 0.3 over REST has `data` twice, and the Python SDK wraps 1.0's data for 0.3 in a `value`.
fn unwrap<'a>(part: &Node<'a>, mut data: Node<'a>, dialect: Dialect) -> Result<Node<'a>, Refusal> {
    let is_wrapped =
        dialect.is_old && part.value.pointer("/metadata/data_part_compat").and_then(Value::as_bool) == Some(true);
    for (name, applies) in [("data", dialect.is_old && dialect.is_rest), ("value", is_wrapped)] {
        let Some(inner) = (if applies { data.get(&[name])? } else { None }) else { continue };
        // An agent that does not unwrap it would read another object than the one that is judged.
        if data.value.members().count() > 1 || (name == "value" && inner.value.kind() == Kind::Object) {
            return Err(
                Code::InvalidParams.because(format!("agents differ on whether this part's `{name}` is its data"))
            );
        }
        data = inner;
    }
    Ok(data)
}

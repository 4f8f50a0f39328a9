//! The admin API's replies.

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::Full;
use serde::Serialize;
use serde_json::json;

use crate::config::Problems;

pub type Reply = Response<Full<Bytes>>;

pub struct Failure {
    status: StatusCode,
    message: String,
    problems: Option<Problems>,
}

impl Failure {
    pub fn new(status: StatusCode, why: impl ToString) -> Self {
        Self { status, message: why.to_string(), problems: None }
    }

    pub fn bad_request(why: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    pub fn not_found(why: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, why)
    }

    pub fn forbidden(why: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, why)
    }

    pub fn conflict(why: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, why)
    }

    pub fn unavailable(why: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, why)
    }

    pub fn into_reply(self) -> Reply {
        // A file's name need not be UTF-8, and JSON cannot hold one that is not.
        let problems = serde_json::to_value(self.problems).unwrap_or_default();
        let mut reply = reply(self.status, json!({"error": self.message, "problems": problems}).to_string().into());
        if self.status == StatusCode::UNAUTHORIZED {
            reply.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        reply
    }
}

impl From<Problems> for Failure {
    fn from(problems: Problems) -> Self {
        Self { status: StatusCode::UNPROCESSABLE_ENTITY, message: problems.to_string(), problems: Some(problems) }
    }
}

pub fn ok(body: &impl Serialize) -> Result<Reply, Failure> {
    let body = serde_json::to_vec(body).map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(reply(StatusCode::OK, body))
}

fn reply(status: StatusCode, body: Vec<u8>) -> Reply {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

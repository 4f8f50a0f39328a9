//! Finds the route for a host and path.

use std::collections::HashMap;

use http::header::HOST;
use http::request::Parts;
use http::uri::Authority;

use crate::domain::Refusal;

/// By path, without a closing slash; then by host.
pub struct Table<Route> {
    routes: HashMap<String, HashMap<Option<String>, Route>>,
    longest_path: usize,
}

impl<Route> Default for Table<Route> {
    fn default() -> Self {
        Self { routes: HashMap::new(), longest_path: 0 }
    }
}

impl<Route> Table<Route> {
    /// Returns the route that had this place before.
    pub fn insert(&mut self, host: Option<&str>, path: &str, route: Route) -> Option<Route> {
        self.longest_path = self.longest_path.max(path.len());
        let by_host = self.routes.entry(path.trim_end_matches('/').to_owned()).or_default();
        by_host.insert(host.map(normal_host), route)
    }

    /// The route with the longest path that covers `path` in whole segments, and the rest of `path`.
    pub fn find<'a>(&self, host: &str, path: &'a str) -> Result<(&Route, &'a str), Refusal> {
        if !is_unambiguous(path) {
            return Err(Refusal::AmbiguousPath);
        }
        let host = Some(normal_host(host));
        let path = if path == "/" { "" } else { path };
        let cuts = std::iter::once(path.len()).chain(path.rmatch_indices('/').map(|(at, _)| at));
        let found = cuts.filter(|cut| *cut <= self.longest_path).find_map(|cut| {
            let (prefix, rest) = path.split_at(cut);
            let by_host = self.routes.get(prefix)?;
            Some((by_host.get(&host).or_else(|| by_host.get(&None))?, rest))
        });
        found.ok_or(Refusal::NoRoute)
    }
}

/// The one authority that a request names.
pub fn host_of(request: &Parts) -> Result<Authority, Refusal> {
    let mut headers = request.headers.get_all(HOST).iter().map(|value| Authority::try_from(value.as_bytes()));
    let authority = match (request.uri.authority(), headers.next(), headers.next()) {
        (Some(target), None, _) => target.clone(),
        (target, Some(Ok(header)), None) if target.is_none_or(|target| *target == header) => header,
        _ => return Err(Refusal::AmbiguousHost),
    };
    if authority.as_str().contains('@') { Err(Refusal::AmbiguousHost) } else { Ok(authority) }
}

/// Whether every server would read this path as the same segments.
pub fn is_unambiguous(path: &str) -> bool {
    let is_needed_escape = |after_percent: &str| {
        let byte = after_percent.get(..2).and_then(|hex| const_hex::decode_to_array(hex).ok());
        byte.is_some_and(|[byte]: [u8; 1]| {
            !byte.is_ascii_alphanumeric() && !byte.is_ascii_control() && !b"-._~/\\%;".contains(&byte)
        })
    };
    path.starts_with('/')
        && path.bytes().all(|byte| byte.is_ascii_graphic() && !b"\\;?#".contains(&byte))
        && !path.contains("//")
        && !path.split('/').any(|segment| matches!(segment, "." | ".."))
        && path.split('%').skip(1).all(is_needed_escape)
}

fn normal_host(host: &str) -> String {
    host.trim_end_matches('.').to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_path_wins_and_then_the_named_host() {
        let mut table = Table::default();
        for (host, path, name) in
            [(None, "/a", "a"), (None, "/a/b", "ab"), (Some("X.example"), "/a", "xa"), (Some("y"), "/", "y")]
        {
            table.insert(host, path, name);
        }
        for (host, path, want) in [
            ("h", "/a", Some(("a", ""))),
            ("h", "/a/", Some(("a", "/"))),
            ("h", "/a/b/c", Some(("ab", "/c"))),
            ("h", "/ab", None),
            ("x.EXAMPLE.", "/a/c", Some(("xa", "/c"))),
            ("y", "/", Some(("y", ""))),
            ("y", "/z%20z", Some(("y", "/z%20z"))),
        ] {
            assert_eq!(table.find(host, path).ok().map(|(name, rest)| (*name, rest)), want, "{host}{path}");
        }
    }

    #[test]
    fn ambiguous_paths_are_refused() {
        for path in [
            "*",
            "//a",
            "/a/../b",
            "/a/.",
            "/a%2Fb",
            "/a/%2e%2e/b",
            "/%61",
            "/a%252f",
            "/a;x",
            "/a\\b",
            "/a%00",
            "/a%4",
        ] {
            assert!(!is_unambiguous(path), "{path}");
        }
    }
}

//! The user name in a home directory's path.

use std::ops::Range;

use crate::scan::{Scan, alnum, char_at, digit, in_word, letter, word};
use crate::{Finds, Kind};

const MAX_NAME: usize = 64;

/// Accounts that images and systems come with, stand-ins from manuals, and pages of a site's `/home`.
#[rustfmt::skip]
const NOBODY: &[&str] = &[
    "user", "username", "user_name", "yourname", "your_name", "your-name", "yourusername", "your_username",
    "your-username", "youruser", "myuser", "name", "you", "me", "foo", "example", "shared", "public", "default", "all",
    "guest", "root", "admin", "administrator", "runner", "runneradmin", "ubuntu", "ec2-user", "node", "app", "appuser",
    "vscode", "vagrant", "jovyan", "linuxbrew", "circleci", "travis", "jenkins", "git", "nonroot", "index",
    "index.html", "dashboard",
];

/// Directories under which `home` or `Users` still holds home directories.
#[rustfmt::skip]
const PARENTS: &[&str] = &["usr", "var", "export", "mnt", "nfs", "data", "host", "private", "net", "afs", "gpfs", "hd"];

pub(crate) fn find(text: &str, finds: &mut Finds) {
    for at in memchr::memchr3_iter(b'/', b'\\', b'~', text.as_bytes()) {
        let name = if text.as_bytes().at(at) == b'~' { after_tilde(text, at) } else { under_homes(text, at) };
        let is_somebody = |name: &Range<usize>| !text.as_bytes().cut(name.start, name.end).is_in(NOBODY);
        finds.extend(Kind::HomePath, name.filter(is_somebody));
    }
}

fn under_homes(text: &str, at: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let is_slash = |byte| matches!(byte, b'/' | b'\\');
    let folder = ["home", "users", "documents and settings"].into_iter().find(|folder| bytes.has_at(at + 1, folder))?;
    let folder_end = at + 1 + folder.len();
    let start = Some(bytes.run(folder_end, 8, is_slash)).filter(|start| *start > folder_end)?;

    let parent = bytes.cut(bytes.run_back(at, 16, word), at);
    let is_windows = bytes.at(at) == b'\\' || bytes.back(at, 1) == b':' || (parent.len() == 1 && letter(parent.at(0)));
    let is_rooted = parent.is_empty() && (!b".}".contains(&bytes.back(at, 1)) || bytes.has_before(at, "../.."));
    // `/users/42` is a route of a web service, and so is whatever follows a request's method.
    let is_route = bytes.word_before(at).iter().all(u8::is_ascii_uppercase)
        && bytes.word_before(at).is_in(&["get", "post", "put", "patch", "delete"]);
    let is_lower_users = bytes.cut(at + 1, folder_end) == b"users";
    if !is_windows && (is_route || !(is_rooted || parent.is_in(PARENTS))) {
        return None;
    }
    let end = name_end(text, start)?;
    let has_known_folder = || {
        ["/desktop", "/documents", "/downloads", "/library", "/projects/", "/code/", "/src/", "/dev/", "/."]
            .iter()
            .any(|folder| bytes.has_at(end, folder))
    };
    if bytes.cut(start, end).iter().all(u8::is_ascii_digit) || (is_lower_users && !is_windows && !has_known_folder()) {
        return None;
    }
    // A name may have spaces, which shows only where the path goes on after it.
    let mut longer = end;
    for _ in 0..3 {
        let is_capital = char_at(text, longer + 1).is_some_and(char::is_uppercase);
        let may_go_on = bytes.at(longer) == b' ' && (is_capital || bytes.at(at) == b'\\');
        let Some(next) = name_end(text, longer + 1).filter(|_| may_go_on) else { break };
        longer = next;
        if bytes.at(longer) == bytes.at(at) {
            return Some(start..longer);
        }
    }
    Some(start..end)
}

/// `~ana/notes`, or `~ana` alone where it cannot be "about", a destructor, a negation or a strike-through.
fn after_tilde(text: &str, at: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let (before, first) = (bytes.back(at, 1), bytes.at(at + 1));
    if alnum(before) || before == b'~' || digit(first) || first == b'_' {
        return None;
    }
    let end = name_end(text, at + 1).filter(|end| end - at > 2)?;
    let is_path = bytes.at(end) == b'/'
        || before == b'/'
        || (before == b' '
            && bytes.word_before(at).is_in(&["cd", "ls", "in", "under", "into", "directory", "dir", "folder", "home"]));
    is_path.then_some(at + 1..end)
}

fn name_end(text: &str, start: usize) -> Option<usize> {
    char_at(text, start).filter(|first| in_word(*first) || *first == '_')?;
    let name = text.get(start..)?.chars().take(MAX_NAME).take_while(|c| in_word(*c) || "._-'@".contains(*c));
    let end = start + name.map(char::len_utf8).sum::<usize>();
    Some(text.as_bytes().run_back(end, MAX_NAME, |byte| b".-'@".contains(&byte)))
}

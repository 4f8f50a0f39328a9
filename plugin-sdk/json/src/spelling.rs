//! Names that some reader would take for one another.

/// Whether two names differ at most in letter case, `_` and `-`.
pub fn is_same_name(one: &str, other: &str) -> bool {
    folded(one).eq(folded(other))
}

fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|letter| !matches!(letter, '_' | '-')).map(|letter| match letter {
        // The letters outside ASCII that Unicode's case mappings turn into ASCII ones.
        '\u{17f}' => 's',
        '\u{212a}' => 'k',
        '\u{130}' | '\u{131}' => 'i',
        _ => letter.to_ascii_lowercase(),
    })
}

/// A sender's id without what agents differ in telling apart: letter case, a scheme, a closing `.` or `/`.
pub fn bare_id(id: &str) -> String {
    let id = id.to_lowercase();
    let bare = ["https://", "http://", "did:web:"].iter().find_map(|prefix| id.strip_prefix(prefix)).unwrap_or(&id);
    bare.trim_end_matches(['.', '/']).to_owned()
}

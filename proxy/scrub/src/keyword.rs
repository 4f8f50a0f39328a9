//! One search for all the words that a finder starts from.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use crate::fold::{Escapes, Folded};
use crate::secret::Lead;

#[derive(Clone, Copy)]
pub(crate) enum Keyword {
    /// The `@` of an address, spelled out.
    At,
    Secret(Lead),
}

const KEYWORDS: [(Keyword, &str); 9] = [
    (Keyword::At, " at |[at]|(at)|{at}|<at>|[ at ]|( at )|(@)|_at_|-at-|[arroba]|(arroba)| arroba "),
    (
        Keyword::Secret(Lead::Password),
        "password|passwd|passphrase|passcode|pass|pwd|pw|psk|pin|passwort|kennwort|mot de passe|mdp|contraseña|clave|\
         senha|wachtwoord|lösenord|passord|adgangskode|salasana|hasło|heslo|jelszó|şifre|parola|kata sandi|mật khẩu|\
         пароль|密码|密碼|パスワード|비밀번호|كلمة المرور|סיסמה|पासवर्ड",
    ),
    (Keyword::Secret(Lead::Secret), "secret|credential|creds"),
    (Keyword::Secret(Lead::Token), "token|auth|sessionid|session_id|sessid|hmac|jwt|密钥|令牌|токен"),
    (Keyword::Secret(Lead::Key), "key"),
    (Keyword::Secret(Lead::Scheme), "bearer |basic |authorization"),
    (Keyword::Secret(Lead::Cookie), "cookie"),
    (Keyword::Secret(Lead::Command), " -p| -u| -a | --user|identified by "),
    (Keyword::Secret(Lead::KeyBlock), "private key-|private key block-|putty-user-key-file"),
];

static SEARCH: LazyLock<WordList<Keyword>> = LazyLock::new(|| WordList::new(&KEYWORDS, AhoCorasickKind::DFA));

pub(crate) fn prepare() {
    LazyLock::force(&SEARCH);
}

pub(crate) fn find(text: &str) -> impl Iterator<Item = (Keyword, Range<usize>)> {
    SEARCH.find(text.as_bytes())
}

/// Words with a meaning each, found in folded text whatever their case.
pub(crate) struct WordList<T> {
    automaton: AhoCorasick,
    meanings: Vec<T>,
}

impl<T: Copy> WordList<T> {
    /// Each row's words are divided by `|`.
    pub(crate) fn new(rows: &[(T, &str)], kind: AhoCorasickKind) -> Self {
        let (mut words, mut meanings) = (Vec::new(), Vec::new());
        for (meaning, word) in rows.iter().flat_map(|(meaning, row)| row.split('|').map(move |word| (meaning, word))) {
            // The automaton ignores case in ASCII only.
            let capitalised = word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect();
            let mut spellings = [word.to_owned(), capitalised, word.to_uppercase()]
                .map(|spelling| Folded::new(&spelling, Escapes::Keep).text().to_ascii_lowercase())
                .to_vec();
            spellings.dedup();
            meanings.extend(spellings.iter().map(|_| *meaning));
            words.extend(spellings);
        }
        #[expect(clippy::expect_used, reason = "the lists are constants, far below the automaton's limits")]
        let automaton = (AhoCorasick::builder().ascii_case_insensitive(true).kind(Some(kind)).prefilter(false))
            .build(words)
            .expect("a small word list");
        WordList { automaton, meanings }
    }

    /// Every occurrence, overlapping ones too, in the order of their ends.
    pub(crate) fn find<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (T, Range<usize>)> {
        let found = self.automaton.find_overlapping_iter(text);
        found.filter_map(|found| Some((*self.meanings.get(found.pattern().as_usize())?, found.range())))
    }
}

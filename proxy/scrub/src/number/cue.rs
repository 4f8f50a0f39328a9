//! The words near a number that say what it is.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasickKind;

use crate::Kind;
use crate::fold::PLACEHOLDER;
use crate::keyword::WordList;
use crate::scan::{Scan, alnum, digit, letter};

/// How far from a number its cue may begin, in bytes of folded text and in words.
const WINDOW: usize = 80;
const MAX_WORDS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cue {
    For(Kind),
    /// It follows another of this kind in a list.
    Listed(Kind),
    /// It names an order, a build or the like, and may have any shape.
    Reference,
    /// It is a size, a count or the like, unless its shape says otherwise.
    Quantity,
}

/// How a word must stand to count.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// Anywhere shortly before the number.
    Far,
    /// It has other meanings, so only names and words such as "me at" may come between.
    Near,
    /// It is a common word unless it is in capitals or labels the number: "SIN", `sin:`.
    Capitals,
}

const PHONE: Cue = Cue::For(Kind::Phone);
const CARD: Cue = Cue::For(Kind::Card);
const ACCOUNT: Cue = Cue::For(Kind::Account);
const ID: Cue = Cue::For(Kind::NationalId);

/// A word that ends in `~` also counts with an ending: "telefon~" finds "Telefonnummer".
const CUES: [((Cue, Reach), &str); 12] = [
    (
        (PHONE, Reach::Far),
        "phone~|telephon~|telefon~|telefoon~|tel|tlf|tfno|tél|fax|telefax|cellphone|landline|hotline|helpline|whatsapp|\
         wa.me|
         msisdn|voicemail|mobile number|mobile no|cell number|contact number|callback|reachable|my number|\
         her number|his number|their number|our number|rufnummer|handy~|mobilnummer|festnetz~|erreichbar|portable:|\
         joignable|appelez|appelle|rappeler|mon numéro|móvil|celular|cellulare|telemóvel|llám~|llamar|mi número|ligue|\
         chiama~|mobiel~|puhelin~|komórk~|zadzwoń|điện thoại|sđt|telepon|nomor hp|телефон~|тел|моб|звонит~|позвон~|\
         τηλ~|κινητό|هاتف|الهاتف|جوال|تلفن|موبایل|טלפון|נייד|फ़ोन|फोन|मोबाइल|ফোন|মোবাইল|โทร|เบอร์|电话|電話|手机|手機|\
         携帯|联系方式|連絡先|전화|휴대폰|핸드폰|연락처",
    ),
    (
        (PHONE, Reach::Near),
        "call|called|calling|ring|rang|dial|dialed|dialled|text|texted|sms|reach|reached|contact|contacted|\
         mobile|mobil|mob|cell|ph|pager|viber|telegram|wechat|direct line|ruf|anrufen|\
         bel|gsm|portable|numéro|número",
    ),
    ((PHONE, Reach::Capitals), "office|home|work|desk|signal"),
    (
        (CARD, Reach::Far),
        "credit card|debit card|card number|card no|payment card|creditcard|cardnumber|ccnum~|mastercard|amex|\
         american express|maestro|unionpay|diners|jcb|kreditkarte~|kartennummer|carte bancaire|carte de crédit|\
         tarjeta|cartão|carta di credito|номер карты|信用卡|卡号|卡號|クレジットカード|カード番号|카드",
    ),
    ((CARD, Reach::Near), "card|visa|cc|discover|carte|karte|карта|карты"),
    (
        (ACCOUNT, Reach::Far),
        "iban|bban|account number|account no|account num|account #|accountnumber|bank account|bank details|acct|a/c|\
         checking account|savings account|routing number|routing no|routing #|sort code|sortcode|bsb|clabe|cbu|\
         transit number|kontonummer|kontonr|bankkonto|bankleitzahl|blz|bankverbindung|numéro de compte|compte bancaire|\
         número de cuenta|cuenta bancaria|conta corrente|conta bancária|conto corrente|numero di conto|rekening~|\
         numer konta|tilinumero|hesap numarası|номер счета|расчетный счет|р/с|رقم الحساب|खाता|账号|帳號|账户|口座|계좌",
    ),
    (
        (ACCOUNT, Reach::Near),
        "account|acc|routing|aba|rtn|sort|checking|savings|bank|konto|compte|rib|cuenta|conta|conto|agência|счет",
    ),
    (
        (ID, Reach::Far),
        "ssn|social security|social insurance|national insurance|national id~|national number|national registration|\
         nationalid|id number|id no|id card|identity number|identity card|identity no|identity document|government id|\
         identification number|personal id~|personal number|personal code|citizen id|citizenship number|resident id|\
         resident registration|residence permit|passport~|tax id~|taxid|tax number|tax no|tax code|tax file|taxpayer|\
         tax reference|fiscal code|vat number|vat no|vat id|vat reg~|vatin|itin|nino|nhs|medicare|\
         driver's licen~|drivers licen~|driver licen~|\
         driving licen~|birth number|aadhaar|aadhar|pan card|pan number|gstin|nric|mykad|cnic|hkid|emirates id|iqama|\
         ppsn|pps number|tfn|personalausweis~|ausweis~|reisepass~|passnummer|steuer-id~|steuerid~|steuernummer|\
         sozialversicherung~|rentenversicherung~|versichertennummer|svnr|ust-id~|ahv~|sécurité sociale|sécu|passeport|\
         carte d'identité|numéro fiscal|numéro national|registre national|insee|dni|nif|cédula|pasaporte|\
         seguridad social|seguro social|documento de identidad|curp|cuit|cuil|cpf|cnpj|passaporte|contribuinte|\
         identidade|cartão de cidadão|codice fiscale|partita iva|passaporto|carta d'identità|bsn|burgerservicenummer|\
         rijksregisternummer|paspoort~|personnummer|fødselsnummer|cpr|henkilötunnus|hetu|kennitala|isikukood|\
         personas kods|asmens kodas|pesel|paszport~|rodné číslo|személyi~|adószám|cnp|oib|jmbg|emšo|kimlik|tckn|\
         pasaport~|cccd|cmnd|ktp|npwp|philhealth|umid|паспорт~|инн|снилс|іпн|рнокпп|егн|ембг|αμκα|αφμ|ταυτότητα~|\
         תעודת זהות|ת.ז|דרכון|الهوية|الرقم القومي|الرقم الوطني|جواز|کد ملی|आधार|पासपोर्ट|บัตรประชาชน|เลขประจำตัว|身份证|\
         身分證|身份證|护照|護照|税号|マイナンバー|個人番号|旅券|パスポート|주민등록|주민번호|여권",
    ),
    ((ID, Reach::Near), "vat|ni number|license number|licence number|my id|his id|her id|identity|ausweis|social"),
    (
        (ID, Reach::Capitals),
        "sin|nas|tin|ein|pan|nin|nir|nie|nit|nip|nik|nid|nss|rut|rg|cf|cif|cin|utr|avs|taj|sss|ni|afm|amka|tva|iva|\
         rif|dl|bvn",
    ),
    (
        (Cue::Reference, Reach::Near),
        "order|invoice|ticket|issue|build|job|run|commit|version|release|revision|rev|serial|sku|part|tracking|isbn|\
         issn|doi|imei|trace|span|request id|transaction|txn|batch|cve|pr|bug|zip|postcode|snowflake",
    ),
    (
        (Cue::Quantity, Reach::Near),
        "pid|port|ports|line|lines|range|between|rows|pages|pp|offset|size|sizes|length|count|counter|total|seed|\
         timestamp|ts|epoch|nonce|sequence|seq|error|code|codes|status|checksum|crc|hash|values|limit|max|min|took|\
         chmod|mode|shape|array|bytes|mask",
    ),
];

/// What may stand between a near cue and its number.
#[rustfmt::skip]
const FILLERS: &[&str] = &[
    "me", "us", "him", "her", "them", "you", "at", "on", "to", "is", "was", "are", "s", "it", "my", "our", "his", "the",
    "back", "from", "via", "under", "number", "no", "nr", "num", "id", "now", "directly", "anytime", "please", "today",
    "tomorrow", "later", "customer", "support", "team", "mich", "uns", "unter", "an", "ist", "au", "le", "est", "al",
    "es", "e", "de", "op", "mij", "out", "a", "by", "her", "their", "your", "user", "client", "owner", "line", "ending",
    "in",
];

static WORDS: LazyLock<WordList<(Cue, Reach, bool)>> = LazyLock::new(|| {
    let rows = CUES.iter().flat_map(|((cue, reach), row)| {
        row.split('|').map(|word| ((*cue, *reach, word.ends_with('~')), word.trim_end_matches('~')))
    });
    WordList::new(&rows.collect::<Vec<_>>(), AhoCorasickKind::ContiguousNFA)
});

pub(crate) fn prepare() {
    LazyLock::force(&WORDS);
}

/// The cue before `number` in its sentence, or else one that follows it: "… is my phone number".
pub(super) fn around(text: &[u8], number: Range<usize>) -> Option<Cue> {
    before(text, number.start).or_else(|| after(text, number.end))
}

/// Past a cue that is written against its number: `tel5550142`, `ssn-…`.
pub(super) fn skip_label(text: &[u8], start: usize) -> usize {
    let end = text.run(start, 12, letter);
    let number = text.run(end, 1, |byte| byte == b'-');
    let is_label =
        |((_, reach, _), span): ((Cue, Reach, bool), Range<usize>)| reach == Reach::Far && span.len() == end - start;
    if end > start + 2 && digit(text.at(number)) && WORDS.find(text.cut(start, end)).any(is_label) {
        number
    } else {
        start
    }
}

/// Whether `gap` joins two items of a list.
pub(super) fn continues_list(gap: &[u8]) -> bool {
    gap.len() <= 6 && gap.trim_ascii().is_in(&[",", "/", ";", "or", "and", ", or", ", and", "\", \"", "\",\""])
}

fn before(text: &[u8], start: usize) -> Option<Cue> {
    let from = text.run_back(start, WINDOW, |byte| byte != PLACEHOLDER);
    let mut best: Option<(Cue, Reach, Range<usize>)> = None;
    for_each_cue(text, from..start, |cue, reach, span| {
        let gap = text.cut(span.end, start);
        let is_label = gap.iter().any(|byte| b":=".contains(byte)) && !gap.iter().any(u8::is_ascii_alphabetic);
        let counts = match reach {
            Reach::Far => words(gap).count() <= MAX_WORDS,
            Reach::Near if !matches!(cue, Cue::For(_)) => {
                !gap.contains(&b',') && words(gap).all(|word| word.is_in(&["id", "no", "number", "is", "was", "of"]))
            }
            // A counter reaches a number too.
            Reach::Near if text.has_at(span.start, "reach") && words(gap).next().is_none() => false,
            Reach::Near => {
                words(gap).count() <= 5 && words(gap).all(|word| word.is_in(FILLERS) || word.at(0).is_ascii_uppercase())
            }
            Reach::Capitals => {
                (is_label || !text.cut(span.start, span.end).iter().any(u8::is_ascii_lowercase))
                    && words(gap).count() <= 3
            }
        };
        // The nearest wins, but "bank" in "phone of the bank" and "code" in "sort code" only describe a surer cue.
        let yields = best.as_ref().is_some_and(|(_, surer, earlier)| {
            let is_part = span.start < earlier.end && span.len() <= earlier.len();
            is_part
                || (*surer == Reach::Far
                    && reach == Reach::Near
                    && (matches!(cue, Cue::For(_)) || span.start <= earlier.end + 1))
        });
        if counts && !yields && !is_broken(gap) {
            best = Some((cue, reach, span));
        }
    });
    best.map(|(cue, ..)| cue)
}

fn after(text: &[u8], end: usize) -> Option<Cue> {
    let is_aside = text.has_at(end, " (");
    if !is_aside && !text.word_after(end).is_in(&["is", "was", "as", "ist", "est", "es"]) {
        return None;
    }
    let to = text.run(end, WINDOW / 2, |byte| byte != PLACEHOLDER && !digit(byte) && !b".,;:)\n".contains(&byte));
    let mut first = None;
    for_each_cue(text, end..to, |cue, reach, span| {
        let is_named =
            text.cut(span.start, span.end).is_in(&["mobile", "cell"]) || (is_aside && span.len() + 2 == to - end);
        let is_abbreviation =
            reach == Reach::Capitals && !text.cut(span.start, span.end).iter().any(u8::is_ascii_lowercase);
        if (reach == Reach::Far || is_named || is_abbreviation) && words(text.cut(end, span.start)).count() <= 4 {
            first = first.or(Some(cue));
        }
    });
    first
}

/// The cues that stand as words in `window`, also as parts of `phone_number` and `taxId`.
fn for_each_cue(text: &[u8], window: Range<usize>, mut visit: impl FnMut(Cue, Reach, Range<usize>)) {
    let mut spaced = [0; WINDOW];
    let original = text.cut(window.start, window.end);
    spaced.iter_mut().zip(original).for_each(|(to, byte)| *to = if *byte == b'_' { b' ' } else { *byte });
    // Cyrillic, Greek, Hebrew and Arabic letters take two bytes, and words in them have edges as Latin ones do.
    let is_letter = |at: usize| letter(text.at(at)) || (0xC3..0xE0).contains(&text.at(at));
    let is_edge = |at: usize| {
        let follows_letter = letter(text.back(at, 1)) || (0xC3..0xE0).contains(&text.back(at, 2));
        !(follows_letter && is_letter(at))
            || (text.back(at, 1).is_ascii_lowercase() && text.at(at).is_ascii_uppercase())
    };
    for ((cue, reach, takes_ending), span) in WORDS.find(spaced.cut(0, original.len())) {
        let (start, end) = (window.start + span.start, window.start + span.end);
        if is_edge(start) && (takes_ending || is_edge(end)) {
            visit(cue, reach, start..if takes_ending { text.run(end, window.end - end, letter) } else { end });
        }
    }
}

fn words(gap: &[u8]) -> impl Iterator<Item = &[u8]> {
    gap.split(|byte| !alnum(*byte) && byte.is_ascii()).filter(|word| !word.is_empty())
}

/// Whether the cue belongs to another sentence, field or number.
fn is_broken(gap: &[u8]) -> bool {
    let has_word_after = |at: usize| words(gap.tail(at)).next().is_some();
    let ends_clause = |at: usize| match gap.at(at) {
        b'.' => at > 4 && gap.at(at + 1) == b' ' && gap.at(at + 2).is_ascii_uppercase(),
        b'\n' | b';' => has_word_after(at),
        b',' => gap.tail(at).iter().any(|byte| b":=".contains(byte)),
        _ => false,
    };
    gap.count(u8::is_ascii_digit) > 4 || (0..gap.len()).any(ends_clause)
}

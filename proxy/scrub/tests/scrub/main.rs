//! The scrubber through its public interface. The cases are model-written and model-labelled.

mod details;
mod message;
mod ordinary;
mod properties;
mod secrets;

use hornwork_scrub::{Kind, Kinds, Scrubber, Terms};

fn scrub(text: &str) -> String {
    Scrubber::new(Kinds::ALL, &Terms::default()).scrub(text).into_owned()
}

/// In each case the one thing to replace stands between `⟦` and `⟧`.
fn assert_finds(kind: Kind, terms: &Terms, cases: &[impl AsRef<str>]) {
    let placeholder = format!("[{}_1]", kind.name().to_uppercase());
    let wrong = cases.iter().map(AsRef::as_ref).filter_map(|case| {
        let want = match case.split(['⟦', '⟧']).collect::<Vec<_>>().as_slice() {
            [before, _, after] => format!("{before}{placeholder}{after}"),
            _ => case.to_owned(),
        };
        let got = Scrubber::new(Kinds::ALL, terms).scrub(&case.replace(['⟦', '⟧'], "")).into_owned();
        (got != want).then(|| format!("{case}\n    became {got}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "\n{wrong}");
}

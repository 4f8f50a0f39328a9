//! Scrubs JSON lines, for measurement and for trying the scrubber out.
//!
//! In: `{"text": "…", "kinds": ["email"]}`, where `kinds` may be left out. The arguments are the listed terms.
//! Out: `{"text": "…", "found": {"email": 1}, "nanoseconds": 900}`, the time being the best of `repeat` runs.

use std::error::Error;
use std::io::{BufRead, BufWriter, Write};
use std::time::{Duration, Instant};

use hornwork_scrub::{Kind, Kinds, Scrubber, Terms};
use serde_json::{Map, Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    let terms = Terms::new(&std::env::args().skip(1).collect::<Vec<_>>())?;
    hornwork_scrub::prepare();
    let mut out = BufWriter::new(std::io::stdout().lock());
    for line in std::io::stdin().lock().lines() {
        writeln!(out, "{}", answer(&serde_json::from_str(&line?)?, &terms)?)?;
    }
    Ok(out.flush()?)
}

fn answer(request: &Value, terms: &Terms) -> Result<Value, Box<dyn Error>> {
    let text = request.get("text").and_then(Value::as_str).ok_or("expected a string named text")?;
    let kinds = match request.get("kinds").and_then(Value::as_array) {
        Some(names) => {
            names.iter().map(|name| name.as_str().unwrap_or_default().parse::<Kind>()).collect::<Result<_, _>>()?
        }
        None => Kinds::ALL,
    };
    let (mut best, mut scrubbed, mut found) = (Duration::MAX, text.into(), Map::new());
    for _ in 0..request.get("repeat").and_then(Value::as_u64).unwrap_or(1).max(1) {
        let started = Instant::now();
        let mut scrubber = Scrubber::new(kinds, terms);
        scrubbed = scrubber.scrub(text);
        best = best.min(started.elapsed());
        found = scrubber.found().map(|(kind, count)| (kind.name().to_owned(), count.into())).collect();
    }
    Ok(json!({"text": scrubbed, "found": found, "nanoseconds": u64::try_from(best.as_nanos())?}))
}

//! Prints the RFC 8785 canonical form of the JSON on standard input: the bytes that a tag covers.

use std::io::Read;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    print!("{}", hornwork_json::Document::parse(input)?.root().canonical()?);
    Ok(())
}

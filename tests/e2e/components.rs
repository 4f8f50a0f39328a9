//! The committed components must be built from the sources beside them.

use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};

#[test]
fn the_embedded_components_are_not_stale() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let listed = fs::read_to_string(root.join("proxy/components/sources.sha256")).unwrap();
    let sources: Vec<_> = listed.lines().map(|line| line.split_once("  ").unwrap()).collect();
    assert!(sources.iter().any(|(_, path)| *path == "plugins/samp/src/lib.rs"));
    for (digest, path) in sources {
        let now = fs::read(root.join(path)).map(|source| const_hex::encode(Sha256::digest(source)));
        assert_eq!(now.ok().as_deref(), Some(digest), "{path} has changed; run scripts/build-components");
    }
}

use std::fs;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use jiff::Timestamp;
use tempfile::TempDir;

use super::*;
use crate::config::WhenFull;

struct Fixture(TempDir);

impl Fixture {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn folder(&self) -> PathBuf {
        self.0.path().join("audit")
    }

    fn open(&self, settings: &config::Audit) -> Audit {
        Audit::open(&self.folder(), self.0.path(), settings).unwrap()
    }

    async fn run(&self, settings: &config::Audit, records: usize) {
        let audit = self.open(settings);
        for _ in 0..records {
            write(&audit).await.unwrap();
        }
        audit.close(0);
    }

    fn first_file(&self) -> PathBuf {
        list_files(&self.folder()).unwrap().remove(0).path
    }

    fn verify(&self) -> Result<Report, String> {
        let read = |name| fs::read_to_string(self.0.path().join(name)).unwrap();
        let (public_key, anchor) = (const_hex::decode(read(PUBLIC_KEY_FILE).trim()).unwrap(), read(ANCHOR_FILE));
        let expected = Expectations { public_key: &public_key, anchor: Some(anchor.as_bytes()), partial: false };
        verify(&self.folder(), &expected).map_err(|error| format!("{error:#}"))
    }
}

async fn write(audit: &Audit) -> Result<(), Refusal> {
    audit.ready()?;
    let decision = Decision::new("s".into(), Ipv4Addr::LOCALHOST.into());
    audit.record_durably(&decision, &Outcome::new(Verdict::Admitted, None), Timestamp::now()).await
}

fn small(when_full: WhenFull) -> config::Audit {
    config::Audit { max_size: 32 << 10, when_full, ..config::Audit::default() }
}

#[tokio::test]
async fn any_edit_removal_swap_or_cut_is_detected() {
    let log = Fixture::new();
    log.run(&config::Audit::default(), 4).await;
    assert!(log.verify().unwrap().anchored);
    let original = fs::read_to_string(log.first_file()).unwrap();
    let lines: Vec<_> = original.split_inclusive('\n').map(str::to_owned).collect();
    let changes: [fn(&mut Vec<String>, usize); 4] = [
        |lines, at| lines[at] = lines[at].replacen("\"time\":\"2", "\"time\":\"3", 1),
        |lines, at| drop(lines.remove(at)),
        |lines, at| lines.swap(at, at.checked_sub(1).unwrap_or(1)),
        |lines, at| lines.truncate(at),
    ];
    for (kind, change) in changes.iter().enumerate() {
        for at in 0..lines.len() {
            let mut changed = lines.clone();
            change(&mut changed, at);
            fs::write(log.first_file(), changed.concat()).unwrap();
            assert!(log.verify().is_err(), "change {kind} at line {at}");
        }
    }
    fs::write(log.first_file(), format!("\u{feff}{}", original.replace('\n', "\r\n"))).unwrap();
    assert_eq!(log.verify().unwrap().records, lines.len() as u64);
}

#[tokio::test]
async fn start_up_seals_a_torn_tail_but_not_a_cut() {
    let log = Fixture::new();
    log.run(&config::Audit::default(), 2).await;
    let whole = fs::read_to_string(log.first_file()).unwrap();
    fs::write(log.first_file(), format!("{whole}{{\"v\":1,\"cha")).unwrap();
    log.run(&config::Audit::default(), 2).await;
    assert_eq!(log.verify().unwrap().torn_bytes, 0);
    assert!(fs::read_to_string(log.first_file()).unwrap().contains("\"torn_bytes\":11"));

    fs::write(log.first_file(), whole).unwrap();
    log.run(&config::Audit::default(), 2).await;
    assert!(log.verify().unwrap_err().contains("removed"));
}

#[tokio::test]
async fn rotation_and_pruning_keep_the_chain() {
    let log = Fixture::new();
    log.run(&small(WhenFull::DeleteOldest), 300).await;
    let files = list_files(&log.folder()).unwrap();
    assert!(files.iter().map(|file| fs::metadata(&file.path).unwrap().len()).sum::<u64>() <= 32 << 10);
    assert!(files.len() > 2 && log.verify().unwrap().first_seq > 1);
    fs::remove_file(log.first_file()).unwrap();
    assert!(log.verify().unwrap_err().contains("--partial"));
}

#[tokio::test]
async fn a_full_log_refuses_requests_and_keeps_room_for_operators() {
    let log = Fixture::new();
    let audit = log.open(&small(WhenFull::Refuse));
    let mut written = 0;
    while write(&audit).await.is_ok() {
        written += 1;
        assert!(written < 300);
    }
    audit.event(&Event::Snapshot { snapshot: "after it filled", trigger: "test" });
    audit.close(0);
    assert_eq!(log.verify().unwrap().first_seq, 1);
    let texts = list_files(&log.folder()).unwrap().into_iter().map(|file| fs::read_to_string(file.path).unwrap());
    assert!(texts.collect::<String>().contains("after it filled"));
}

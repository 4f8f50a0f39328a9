//! A set-up made by `hornwork init`, and the process that serves it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, LazyLock};

use rustix::process::{Pid, Signal, kill_process};
use rustls::ClientConfig;
use serde_json::Value;
use tempfile::TempDir;

use super::{Agent, Connection, Key, Message, client_tls, eventually};

pub const PROFILE: &str = include_str!("profile.toml");
pub const PERMIT_ALL: &str = "@id(\"all\") permit (principal, action, resource);";

pub(super) type Files = Vec<(PathBuf, String)>;

pub struct Run {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.success, "{}", self.stderr);
        self.stdout.parse().unwrap()
    }

    #[track_caller]
    pub fn expect_failure(&self, fragments: &[&str]) {
        assert!(!self.success, "it succeeded: {}", self.stdout);
        assert!(fragments.iter().all(|part| self.stderr.contains(part)), "wanted {fragments:?} in: {}", self.stderr);
    }
}

pub fn hornwork(folder: &Path, arguments: &[&str]) -> Run {
    let output = Command::new(env!("CARGO_BIN_EXE_hornwork")).current_dir(folder).args(arguments).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(matches!(output.status.code(), Some(0..=2)), "{arguments:?} crashed: {stderr}");
    Run { success: output.status.success(), stdout, stderr }
}

pub struct Setup {
    folder: TempDir,
    pub agent: Arc<Agent>,
    pub key: Key,
}

impl Setup {
    /// What `init` writes, in front of a new agent. One run of `init` is copied, since each compiles the plugin.
    pub fn new() -> Self {
        Self::before(Agent::start(None))
    }

    pub fn before(agent: Arc<Agent>) -> Self {
        static FILES: LazyLock<Files> = LazyLock::new(|| {
            initialise(
                "--protocol samp --upstream http://127.0.0.1:1/samp --profile profile --upstream-secret-file secret",
            )
        });
        let setup = Self::copy(&FILES, agent.address, agent);
        Self { key: Key::new(Some("manager-1"), setup.read("secrets/manager-1.secret").trim_end()), ..setup }
    }

    pub(super) fn copy(files: &Files, upstream: SocketAddr, agent: Arc<Agent>) -> Self {
        let setup = Self { folder: tempfile::tempdir().unwrap(), agent, key: Key::new(None, "") };
        for (path, content) in files {
            setup.write(path, content.replace("127.0.0.1:1/", &format!("{upstream}/")));
        }
        // Compiled code is shared between tests, for the same reason.
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugin-cache");
        [&cache, &setup.path("state")].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        std::os::unix::fs::symlink(cache, setup.path("state/cache")).unwrap();
        setup
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Replaces a file as an editor does: by renaming another over it.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let (path, hidden) = (self.path(name), self.path(".being-written"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&hidden, content).unwrap();
        fs::rename(hidden, path).unwrap();
        self
    }

    #[track_caller]
    pub fn replace(&self, name: &str, old: &str, new: &str) -> &Self {
        let text = self.read(name);
        assert!(text.contains(old), "{name} has no {old}");
        self.write(name, text.replacen(old, new, 1))
    }

    pub fn edit(&self, old: &str, new: &str) -> &Self {
        self.replace("hornwork.toml", old, new)
    }

    /// Appends to the configuration, whose last table is the route's upstream.
    pub fn configure(&self, text: &str) -> &Self {
        self.write("hornwork.toml", format!("{}\n{text}\n", self.read("hornwork.toml")))
    }

    pub fn permit_all(&self) -> &Self {
        self.write("policies/all.cedar", PERMIT_ALL)
    }

    /// Adds a trusted peer with a key for the agent.
    pub fn add_peer(&self, name: &str, settings: &str) -> Key {
        self.configure(&format!("[peers.{name}]\ntrust = \"trusted\"\n{settings}"));
        self.add_key(name, name, "")
    }

    pub fn add_key(&self, id: &str, peer: &str, settings: &str) -> Key {
        let key = Key::new(Some(id), &format!("the long secret of {id}"));
        self.write(format!("secrets/{id}"), &key.secret);
        self.configure(&format!(
            "[keys.{id}]\npeer = \"{peer}\"\nagents = [\"helpdesk\"]\nsecret_file = \"secrets/{id}\"\n{settings}"
        ));
        key
    }

    /// Adds an operator, and returns the flag that acts as it.
    pub fn add_operator(&self, name: &str, settings: &str) -> String {
        self.write(format!("secrets/{name}.token"), format!("the long token of {name}"));
        self.configure(&format!("[operators.{name}]\ntoken_file = \"secrets/{name}.token\"\n{settings}"));
        format!("--token-file=secrets/{name}.token")
    }

    pub fn make_critical(&self) -> &Self {
        self.replace("profiles/samp.toml", "operational-write", "critical-write").permit_all()
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        hornwork(self.folder.path(), arguments)
    }

    /// Fails to start, and returns why.
    pub fn refused(&self) -> Run {
        let mut child = self.spawn(Stdio::piped());
        let mut ready = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut ready).unwrap();
        let started = ready.contains("admin_url");
        if started {
            child.kill().unwrap();
        }
        let output = child.wait_with_output().unwrap();
        assert!(started || output.status.code() == Some(1), "it crashed: {output:?}");
        Run { success: started, stdout: ready, stderr: String::from_utf8(output.stderr).unwrap() }
    }

    pub fn serve(&self) -> Proxy<'_> {
        let mut child = self.spawn(fs::File::create(self.path("log")).unwrap().into());
        let mut ready = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut ready).unwrap();
        let ready: Value = ready.parse().unwrap_or_default();
        let address = |name: &str| ready[name].as_str().and_then(|url| url.rsplit('/').next()?.parse().ok());
        let (address, admin) =
            address("url").zip(address("admin_url")).unwrap_or_else(|| panic!("{}", self.read("log")));
        let tls = Arc::new(client_tls(&self.path("tls/ca.pem"), rustls::ALL_VERSIONS));
        Proxy { setup: self, child, address, admin, tls }
    }

    pub fn records(&self) -> Vec<Value> {
        let mut files: Vec<_> = fs::read_dir(self.path("audit")).unwrap().map(|entry| entry.unwrap().path()).collect();
        files.sort();
        let text: String = files.iter().map(|file| fs::read_to_string(file).unwrap_or_default()).collect();
        text.lines().filter_map(|line| line.parse().ok()).collect()
    }

    /// The record that ends the decision which a response names.
    pub fn record_of(&self, response: &Message) -> Value {
        let id = response.header("hornwork-decision-id").unwrap();
        let is_last = |record: &Value| record["id"] == id && record["verdict"] != "admitted";
        eventually("the record is written", || self.records().into_iter().find(is_last))
    }

    fn spawn(&self, stderr: Stdio) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hornwork"));
        command.current_dir(self.folder.path()).args(["serve", "--json", "--workers=2", "--log-level=trace"]);
        command
            .env("TEST_SECRET", "a secret from the environment")
            .stdout(Stdio::piped())
            .stderr(stderr)
            .spawn()
            .unwrap()
    }
}

pub(super) fn initialise(flags: &str) -> Files {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("profile"), PROFILE).unwrap();
    fs::write(folder.path().join("secret"), Agent::SECRET).unwrap();
    let command = format!("init made --listen 127.0.0.1:0 --admin 127.0.0.1:0 --json {flags}");
    hornwork(folder.path(), &command.split_whitespace().collect::<Vec<_>>()).json();
    let made = folder.path().join("made");
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let files = entries(&made).chain(entries(&made).flat_map(|entry| entries(&entry))).filter(|path| path.is_file());
    files.map(|path| (path.strip_prefix(&made).unwrap().to_owned(), fs::read_to_string(&path).unwrap())).collect()
}

pub struct Proxy<'a> {
    setup: &'a Setup,
    child: Child,
    pub address: SocketAddr,
    pub admin: SocketAddr,
    tls: Arc<ClientConfig>,
}

impl Proxy<'_> {
    pub fn connect(&self) -> Connection {
        Connection::tls(self.address, self.tls.clone())
    }

    /// Sends a PDU as it is.
    pub fn post(&self, pdu: &Value) -> Message {
        self.connect().post("/samp", pdu).unwrap()
    }

    /// Signs a PDU as the manager, and sends it.
    pub fn send(&self, pdu: &Value) -> Message {
        self.post(&self.key.sign(pdu))
    }

    pub fn raw(&self, head: &str, body: impl AsRef<[u8]>) -> Message {
        let mut connection = self.connect();
        connection.send(head, body).unwrap();
        connection.read().unwrap()
    }

    pub fn admin(&self, method_and_path: &str, token: &str) -> Message {
        let mut connection = Connection::over(Connection::socket(self.admin));
        connection
            .send(&format!("{method_and_path} HTTP/1.1\nHost: localhost\nAuthorization: Bearer {token}"), "")
            .unwrap();
        connection.read().unwrap()
    }

    pub fn status(&self) -> Value {
        self.admin("GET /v1/status", self.read("secrets/admin.token").trim_end()).body
    }

    #[track_caller]
    pub fn reload(&self) -> Value {
        self.run(&["reload", "--json"]).json()
    }

    /// Checks a refusal's status, code and audit record, and that `send` put nothing before the agent.
    #[track_caller]
    pub fn expect_refusal(
        &self,
        (status, code, cause): (u16, &str, &str),
        send: impl FnOnce() -> Message,
    ) -> (Message, Value) {
        let before = self.agent.count();
        let response = send();
        assert_eq!(response.outcome(), (status, code), "{cause}: {}", response.text);
        let record = self.record_of(&response);
        let seen =
            [&record["verdict"], &record["cause"], &record["status"], &record["forwarded"]].map(Value::to_string);
        assert_eq!(seen, ["\"refused\"", &format!("\"{cause}\""), &status.to_string(), "false"], "{record}");
        assert!(response.text.contains(record["id"].as_str().unwrap()), "the body names the decision");
        assert_eq!(self.agent.count(), before, "{cause}: the agent received something");
        (response, record)
    }

    pub fn resident_bytes(&self) -> usize {
        let printed = Command::new("ps").args(["-o", "rss=", "-p", &self.child.id().to_string()]).output().unwrap();
        String::from_utf8(printed.stdout).unwrap().trim().parse::<usize>().unwrap() << 10
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn wait(mut self) -> ExitStatus {
        eventually("the proxy has stopped", || self.child.try_wait().unwrap())
    }

    pub fn stop(self) {
        self.signal(Signal::TERM);
        assert!(self.wait().success());
    }
}

impl Deref for Proxy<'_> {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        self.setup
    }
}

/// Dropping a proxy is `kill -9`.
impl Drop for Proxy<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        let log = self.read("log");
        if std::thread::panicking() {
            eprintln!("{log}");
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}

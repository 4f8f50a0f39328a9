//! The yardstick: nginx as a plain TLS reverse proxy, which never reads the system's configuration.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::pdu::Key;
use crate::process::Process;
use crate::proxy::{Kind, Proxy};

const CONFIG: &str = include_str!("nginx.conf");

/// Starts nginx with the `server.pem` and `server.key` in the folder `tls`.
pub async fn serve(scratch: &Path, tls: &Path, upstream: SocketAddr, upstream_key: Key, core: usize) -> Result<Proxy> {
    let prefix = scratch.join("nginx");
    fs::create_dir(&prefix)?;
    // nginx cannot listen on port 0, so we find it a free one.
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    let config = CONFIG
        .replace("@LISTEN@", &address.to_string())
        .replace("@UPSTREAM@", &upstream.to_string())
        .replace("@TLS@", &tls.to_string_lossy());
    let config_file = prefix.join("nginx.conf");
    fs::write(&config_file, config)?;

    let mut command = Command::new(binary()?);
    command.args(["-e", "stderr", "-p"]).arg(&prefix).arg("-c").arg(&config_file);
    let mut process = Process::spawn("nginx", &command, core, scratch)?;
    // The pid file is written once the port is bound, which shows that the port is this nginx's.
    let pid_file = prefix.join("nginx.pid");
    process.ready(|_| pid_file.exists().then_some(())).await?;
    Ok(Proxy { kind: Kind::Nginx, process, address, reply_key: Some(upstream_key) })
}

/// For example `nginx/1.22.1`.
pub fn version() -> Result<String> {
    let output = Command::new(binary()?).arg("-v").output().context("cannot run nginx")?;
    Ok(String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("nginx version: ").to_owned())
}

fn binary() -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    // On Debian, /usr/sbin is only on root's PATH.
    let folders = env::split_paths(&path).chain([PathBuf::from("/usr/sbin")]);
    let found = folders.map(|folder| folder.join("nginx")).find(|file| file.is_file());
    found.context("nginx is missing; on Debian, install the package nginx-light")
}

//! What `init` and `route add` report.

use std::path::PathBuf;

use serde::Serialize;

use crate::cli::Output;
use crate::config::Problem;

/// What a caller of the new route needs.
#[derive(Serialize)]
pub struct Created {
    pub config: PathBuf,
    pub(super) route: String,
    pub(super) url: String,
    pub(super) ca_file: Option<PathBuf>,
    #[serde(flatten)]
    pub credential: Credential,
    pub(super) warnings: Vec<Problem>,
}

#[derive(Default, Serialize)]
pub struct Credential {
    pub agent_id: Option<String>,
    pub peer: Option<String>,
    pub key_id: Option<String>,
    pub token_file: Option<PathBuf>,
    pub secret_file: Option<PathBuf>,
    /// A fleet's, in place of all the above.
    pub secrets_dir: Option<PathBuf>,
    pub upstream_secret_file: Option<PathBuf>,
    /// The token of the operator who approves for the caller's compartment.
    pub approver_token_file: Option<PathBuf>,
}

impl Created {
    pub fn report(&self, output: Output) {
        let (config, credential) = (self.config.display(), &self.credential);
        let (caller, called, next) = match (&credential.token_file, &credential.secrets_dir) {
            (Some(_), _) => ("Clients now send to", "", format!("audit tail --config {config}")),
            (_, Some(_)) => ("Agents now send to", "The manager's secret is", format!("agent list --config {config}")),
            _ => (
                "The manager now sends to",
                "The agent's secret is in",
                format!("samp send --config {config} --route {} query system.status", self.route),
            ),
        };
        let shown = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let rows = [
            (caller, Some(self.url.clone())),
            ("  trusting the CA in", shown(&self.ca_file)),
            ("  as key_id", credential.key_id.clone().filter(|_| credential.token_file.is_none())),
            ("  with the secret in", shown(&credential.secret_file)),
            ("  with the bearer token in", shown(&credential.token_file)),
            (
                "  each with a secret in",
                shown(&credential.secrets_dir.as_ref().map(|folder| folder.join("<agent id>.agent"))),
            ),
            (called, shown(&credential.upstream_secret_file)),
            ("Their approver's token is", shown(&credential.approver_token_file)),
        ];
        let mut lines = vec![format!("Wrote route `{}` to {config}", self.route), String::new()];
        lines.extend(rows.into_iter().filter_map(|(label, value)| Some(format!("{label:<26}  {}", value?))));
        lines.extend([String::new(), format!("  hornwork serve --config {config}"), format!("  hornwork {next}")]);
        output.warn(&self.warnings);
        output.report(self, lines);
    }
}

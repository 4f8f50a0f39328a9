// Allows a request that two people from different teams have lately approved, neither being its requester.

/** @import { Attestation, Host, Manifest } from "./sdk/validator.js" */
/** @import { Value } from "./sdk/value.js" */
import { verifyObject } from "./sdk/validator.js";

const MINUTE = 60_000;
/** How far the issuer's clock may be ahead of the proxy's. */
const SKEW = MINUTE;

/** @type {Manifest} */
export const manifest = {
  name: "two-person",
  version: "0.1.0",
  findings: { approvers: "texts", teams: "texts" },
};

/** @param {Value} settings */
export function readSettings(settings) {
  const minutes = settings.only("max_age_minutes", "teams").get("max_age_minutes");
  if (minutes.integer() < 1) throw minutes.mistake("expected at least 1");
  /** @type {Map<string, string>} */
  const teamOf = new Map();
  for (const [team, people] of settings.get("teams").members()) {
    for (const person of people.items()) {
      const name = nameOf(person);
      if (teamOf.has(name)) throw person.mistake(`already in the team ${teamOf.get(name)}`);
      teamOf.set(name, team);
    }
  }
  if (new Set(teamOf.values()).size < 2) throw settings.get("teams").mistake("expected two teams");
  return { maxAge: minutes.integer() * MINUTE, teamOf };
}

/**
 * `Ana` may not approve what `ana` asked for.
 * @param {Value} person
 */
function nameOf(person) {
  return person.text().trim().toLowerCase();
}

/**
 * @param {Host} host
 * @param {ReturnType<typeof readSettings>} settings
 * @param {Value} evidence
 * @returns {Attestation}
 */
export function validate(host, { maxAge, teamOf }, evidence) {
  verifyObject(host, evidence.get("issuer").text(), evidence);
  const record = evidence.get("record");
  const requester = nameOf(record.get("requested_by"));
  /** @type {Map<string, string>} */
  const approvers = new Map();
  for (const approval of record.get("approvals").items()) {
    const name = nameOf(approval.get("by"));
    const age = host.now - approval.get("at").time();
    const team = teamOf.get(name);
    if (team && name !== requester && age >= -SKEW && age <= maxAge) approvers.set(name, team);
    else console.log(`the approval by ${name} does not count`);
  }
  const teams = new Set(approvers.values());
  const isGood = evidence.get("policy_outcome").text() === "allow" && teams.size >= 2;
  const freshness = evidence.get("freshness");
  const bound = evidence.get("correlation").members();
  bound.push(["phase", evidence.get("phase")]);
  return {
    outcome: isGood ? "allow" : "deny",
    nonce: freshness.get("nonce").text(),
    issuedAt: freshness.get("issued_at").time(),
    expiresAt: freshness.get("expires_at").time(),
    bindings: bound.map(([name, value]) => [name, value.text()]),
    findings: { approvers: [...approvers.keys()], teams: [...teams] },
  };
}

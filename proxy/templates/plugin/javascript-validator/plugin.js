// Allows a request whose issuer has signed a ticket of the right kind for it.

/** @import { Attestation, Host, Manifest } from "./sdk/validator.js" */
/** @import { Value } from "./sdk/value.js" */
import { verifyObject } from "./sdk/validator.js";

/** @type {Manifest} */
export const manifest = { name: "__NAME__", version: "0.1.0", findings: { ticket: "text" } };

/** @param {Value} settings */
export function readSettings(settings) {
  return { prefix: settings.only("prefix").get("prefix").text() };
}

/**
 * @param {Host} host
 * @param {ReturnType<typeof readSettings>} settings
 * @param {Value} evidence
 * @returns {Attestation}
 */
export function validate(host, { prefix }, evidence) {
  verifyObject(host, evidence.get("issuer").text(), evidence);
  const ticket = evidence.get("ticket").text();
  console.log(`checking ticket ${ticket}`);
  const isGood = evidence.get("policy_outcome").text() === "allow" && ticket.startsWith(prefix);
  // The proxy holds these to the request and the clock, and accepts each nonce once.
  const freshness = evidence.get("freshness");
  const bound = evidence.get("correlation").members();
  bound.push(["phase", evidence.get("phase")]);
  return {
    outcome: isGood ? "allow" : "deny",
    nonce: freshness.get("nonce").text(),
    issuedAt: freshness.get("issued_at").time(),
    expiresAt: freshness.get("expires_at").time(),
    bindings: bound.map(([name, value]) => [name, value.text()]),
    challenge: new Map(freshness.members()).get("challenge_ref")?.text(),
    findings: { ticket },
  };
}

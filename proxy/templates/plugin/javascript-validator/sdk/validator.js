// A validator's side of wit/plugin.wit.

/** @import { Value } from "./value.js" */
import { Mistake } from "./value.js";

/**
 * @typedef {object} Manifest A validator of the format that has its name.
 * @property {string} name
 * @property {string} version
 * @property {Record<string, "boolean" | "integer" | "text" | "texts">} findings
 */

/** @typedef {boolean | number | string | string[]} Finding */

/**
 * @typedef {object} Attestation What the issuer signed. Times are milliseconds since the Unix epoch.
 * @property {"allow" | "deny" | "indeterminate"} outcome
 * @property {string} nonce
 * @property {number} issuedAt
 * @property {number} expiresAt
 * @property {[string, string][]} bindings
 * @property {Record<string, Finding>} [findings]
 * @property {string} [challenge]
 * @property {"quarantine" | "revoke"} [recommendation]
 */

/**
 * @typedef {object} Host What the proxy does for a validator.
 * @property {number} now
 * @property {(data: Uint8Array) => Uint8Array} digest SHA-256.
 * @property {(value: Value, without?: string) => string} canonicalize
 *   The RFC 8785 form, without the named top-level member.
 * @property {(issuer: string | undefined, algorithm: "ed25519" | "es256" | "rs256",
 *   message: Uint8Array, signature: Uint8Array) => boolean} verify
 *   Checks a signature against the operator's keys for this issuer, or for any.
 */

/**
 * Checks `signature`: Ed25519 over the RFC 8785 form of the other members.
 * @param {Host} host
 * @param {string} issuer
 * @param {Value} value
 */
export function verifyObject(host, issuer, value) {
  const signature = value.get("signature");
  if (!/^[\w-]{86}$/.test(signature.text())) {
    throw signature.mistake("expected 64 bytes in unpadded base64url");
  }
  const decoded = atob(signature.text().replaceAll("-", "+").replaceAll("_", "/"));
  const bytes = Uint8Array.from(decoded, (byte) => byte.charCodeAt(0));
  const signed = new TextEncoder().encode(host.canonicalize(value, "signature"));
  if (!host.verify(issuer, "ed25519", signed, bytes)) {
    throw new Mistake("no trusted issuer signed this");
  }
}

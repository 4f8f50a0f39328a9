import assert from "node:assert/strict";
import { test } from "node:test";
import { readSettings, validate } from "./plugin.js";
import { fakeHost } from "./sdk/testing.js";
import { Value } from "./sdk/value.js";

const AT = "2030-01-01T00:00:00Z";
const SETTINGS = { max_age_minutes: 30, teams: { operations: ["ana", "bo", "di"], security: ["cy"] } };

/** @param {string[]} approvers Of a request by ana. */
function judge(approvers, { minutesLater = 1, accepts = true } = {}) {
  const evidence = new Value({
    issuer: "change-board",
    phase: "pre_admission",
    policy_outcome: "allow",
    record: { requested_by: "Ana", approvals: approvers.map((by) => ({ by, at: AT })) },
    correlation: { request_id: "r1" },
    freshness: { issued_at: AT, expires_at: "2030-01-01T01:00:00Z", nonce: "n1" },
    signature: "A".repeat(86),
  });
  const host = fakeHost({ accepts, now: Date.parse(AT) + minutesLater * 60_000 });
  return validate(host, readSettings(new Value(SETTINGS)), evidence);
}

test("two people from different teams allow it", () => {
  const { outcome, findings } = judge(["bo", "cy"]);
  assert.equal(outcome, "allow");
  assert.deepEqual(findings, { approvers: ["bo", "cy"], teams: ["operations", "security"] });
});

test("one person, one team, the requester and a stranger are not enough", () => {
  for (const approvers of [[], ["cy", "Cy"], ["bo", "di"], ["ana", "cy"], ["eve", "cy"]]) {
    assert.equal(judge(approvers).outcome, "deny", approvers.join());
  }
});

test("an approval from another time does not count", () => {
  assert.equal(judge(["bo", "cy"], { minutesLater: 31 }).outcome, "deny");
  assert.equal(judge(["bo", "cy"], { minutesLater: -2 }).outcome, "deny");
});

test("a record that no issuer signed is an error", () => {
  assert.throws(() => judge(["bo", "cy"], { accepts: false }), /no trusted issuer/);
});

test("nobody may be in two teams", () => {
  const settings = { ...SETTINGS, teams: { operations: ["bo"], security: ["cy", "Bo"] } };
  assert.throws(() => readSettings(new Value(settings)), /\/teams\/security\/1: /);
});

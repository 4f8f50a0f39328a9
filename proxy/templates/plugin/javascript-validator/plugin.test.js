import assert from "node:assert/strict";
import { test } from "node:test";
import { readSettings, validate } from "./plugin.js";
import { fakeHost } from "./sdk/testing.js";
import { Value } from "./sdk/value.js";

const SETTINGS = { prefix: "CHG-" };

/** @param {string} ticket */
const evidence = (ticket) =>
  new Value({
    issuer: "change-board",
    phase: "pre_admission",
    policy_outcome: "allow",
    ticket,
    correlation: { request_id: "r1" },
    freshness: { issued_at: "2030-01-01T00:00:00Z", expires_at: "2030-01-01T00:05:00Z", nonce: "n1" },
    signature: "A".repeat(86),
  });

test("only a ticket with the prefix is allowed", () => {
  assert.equal(validate(fakeHost(), SETTINGS, evidence("CHG-1")).outcome, "allow");
  assert.equal(validate(fakeHost(), SETTINGS, evidence("BUG-1")).outcome, "deny");
});

test("evidence that no issuer signed is an error", () => {
  const host = fakeHost({ accepts: false });
  assert.throws(() => validate(host, SETTINGS, evidence("CHG-1")), /no trusted issuer/);
});

test("a mistake in the settings is named by its pointer", () => {
  assert.throws(() => readSettings(new Value({ prefix: 1 })), /\/prefix: /);
});

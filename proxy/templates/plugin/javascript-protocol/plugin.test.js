import assert from "node:assert/strict";
import { test } from "node:test";
import { DELIVER, describe, readSettings } from "./plugin.js";
import { Mistake, Value } from "./sdk/value.js";

/** @param {object} body */
const post = (body) =>
  describe({ events: ["deployed"] }, { method: "POST", target: "", body: new Value(body) });

test("policy is told the event", () => {
  const plan = post({ id: "evt-1", event: "deployed" });
  assert.equal(plan?.action, DELIVER);
  assert.deepEqual(plan?.facts, { event: "deployed" });
  assert.equal(plan?.replayId, "evt-1");
});

test("a doubtful message is refused", () => {
  assert.throws(() => post({ event: "deployed" }), Mistake);
  assert.throws(() => post({ id: "evt-1", event: "wiped" }), Mistake);
  assert.throws(() => post({ id: "evt-1", event: "deployed", Event: "wiped" }), Mistake);
});

test("a mistake in the settings is named by its pointer", () => {
  assert.throws(() => readSettings(new Value({ events: ["deployed", 2] })), /\/events\/1: /);
});

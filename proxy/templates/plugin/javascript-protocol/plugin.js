// A signed JSON webhook. The proxy checks the signature, the time and replays.

/** @import { Manifest, Plan } from "./sdk/protocol.js" */
/** @import { Value } from "./sdk/value.js" */

export const DELIVER = "Hook::deliver";

/** @type {Manifest} */
export const manifest = {
  name: "__NAME__",
  version: "0.1.0",
  schema: `namespace Hook {
    action deliver appliesTo { principal: Peer, resource: Agent, context: { event: String } };
  }`,
  envelope: { tag: "signature", keyId: "key_id", timestamp: "sent_at", agent: "agent" },
  stateChanging: [DELIVER],
  refusalCode: "invalid_event",
};

/** @param {Value} settings */
export function readSettings(settings) {
  const events = settings.only("events").get("events").items();
  return { events: events.map((event) => event.text()) };
}

/**
 * Says what a message is, or nothing if it is not of this protocol.
 * @param {ReturnType<typeof readSettings>} settings
 * @param {{ method: string, target: string, body: Value }} request
 * @returns {Plan | undefined}
 */
export function describe({ events }, { method, target, body }) {
  if (method !== "POST" || target) return undefined;
  // This refuses `Event` beside `event`, which the agent might read in its place.
  const event = body.get("event").text();
  if (!events.includes(event)) throw body.get("event").mistake("not a known event");
  return {
    action: DELIVER,
    facts: { event },
    replayId: body.get("id").text(),
    notes: { event },
    notification: true,
  };
}

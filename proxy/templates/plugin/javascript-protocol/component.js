// Exports plugin.js as the world `protocol`. Only build.sh can import this.
// Every required field of the contract is here. Fill in those that your protocol comes to need.

/** @import * as Codec from "hornwork:plugin/codec@0.1.0" */
/** @import { Fact, Json } from "hornwork:plugin/types@0.1.0" */
/** @import { FactValue, Plan } from "./sdk/protocol.js" */
import * as plugin from "./plugin.js";
import { Mistake, Value } from "./sdk/value.js";

/**
 * Any other cause is a 400.
 * @type {Partial<Record<Codec.Cause["tag"], number>>}
 */
const STATUS = {
  unauthenticated: 401,
  stale: 401,
  denied: 403,
  "out-of-scope": 403,
  misdirected: 403,
  "not-enrolled": 403,
  "not-found": 404,
  "unknown-handle": 404,
  replayed: 409,
  "too-large": 413,
  "rate-limited": 429,
  failed: 502,
  unavailable: 503,
};

/** @type {typeof Codec} */
export const codec = {
  manifest() {
    const { envelope, refusalCode, ...given } = plugin.manifest;
    return {
      baseline: "",
      heartbeats: [],
      refusalCodes: [refusalCode],
      headers: [],
      replyHeaders: [],
      envelope: {
        required: [],
        id: "",
        role: "",
        replyRoles: [],
        token: "",
        thumbprint: "",
        publicKey: "",
        ...envelope,
      },
      scrubbing: "never",
      namesSenders: false,
      scopes: [],
      onDemand: [],
      wellKnown: [],
      plainReply: [],
      requiresTls: false,
      ...given,
    };
  },

  check(settings, document) {
    try {
      if (!document) plugin.readSettings(read(settings));
    } catch (error) {
      // What is thrown becomes the result's error, unless it is an Error: that traps.
      throw [Mistake.caught(error).problem];
    }
    return { prepared: document?.content?.text ?? "{}", significant: "", warnings: [] };
  },

  describe(context, request) {
    try {
      const settings = plugin.readSettings(read(context.settings));
      const plan = plugin.describe(settings, { ...request, body: read(request.body) });
      return plan ? { tag: "proceed", val: whole(plan) } : { tag: "unknown" };
    } catch (error) {
      const detail = Mistake.caught(error).message;
      return { tag: "refuse", val: { code: plugin.manifest.refusalCode, detail, notes: [] } };
    }
  },

  review() {
    return { tag: "proceed", val: { conditions: [], edits: [], scrubs: [], effects: [], notes: [] } };
  },

  refuse({ cause, detail, decisionId, challenge, approval }) {
    const body = JSON.stringify({ error: detail, decision_id: decisionId, challenge, approval });
    return { status: STATUS[cause.tag] ?? 400, body };
  },
};

/**
 * @param {Plan} plan
 * @returns {Codec.Plan}
 */
function whole({ action, facts, notes = {}, ...given }) {
  return {
    question: {
      action,
      facts: Object.entries(facts).map(([name, value]) => ({ name, value: tagged(value) })),
    },
    conditions: [],
    edits: [],
    headerEdits: [],
    scrubs: [],
    scopes: [],
    takes: [],
    limits: [],
    notes: Object.entries(notes).map(([name, val]) => ({ name, text: { tag: "declared", val } })),
    notification: false,
    endless: false,
    skipsPlain: false,
    ...given,
  };
}

/** @param {Json | undefined} json */
function read(json) {
  return new Value(json ? JSON.parse(json.text) : {});
}

/**
 * @param {FactValue} val
 * @returns {Fact["value"]}
 */
function tagged(val) {
  if (typeof val === "boolean") return { tag: "boolean", val };
  if (typeof val === "number") return { tag: "integer", val: BigInt(val) };
  return typeof val === "string" ? { tag: "text", val } : { tag: "texts", val };
}

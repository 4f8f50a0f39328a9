// Exports plugin.js as the world `validator`. Only build.sh can import this.

/** @import { Fact, Json } from "hornwork:plugin/types@0.1.0" */
/** @import { Finding, Host } from "./sdk/validator.js" */
import { canonicalize, digest, verify } from "hornwork:plugin/host@0.1.0";
import * as plugin from "./plugin.js";
import { Mistake, Value } from "./sdk/value.js";

/** @type {typeof import("hornwork:plugin/reader@0.1.0")} */
export const reader = {
  manifest() {
    const { name, version, findings } = plugin.manifest;
    return { name, version, formats: [name], findings: Object.entries(findings) };
  },

  check(settings) {
    try {
      plugin.readSettings(read(settings));
      return [];
    } catch (error) {
      return [Mistake.caught(error).problem];
    }
  },

  validate({ now, settings }, evidence) {
    try {
      const found = plugin.validate(proxy(now), plugin.readSettings(read(settings)), read(evidence));
      return {
        ...found,
        issuedAt: BigInt(found.issuedAt),
        expiresAt: BigInt(found.expiresAt),
        findings: Object.entries(found.findings ?? {}).map(([name, value]) => ({
          name,
          value: tagged(value),
        })),
      };
    } catch (error) {
      // What is thrown becomes the result's error, unless it is an Error: that traps.
      throw Mistake.caught(error).message;
    }
  },
};

/**
 * @param {bigint} now
 * @returns {Host}
 */
function proxy(now) {
  return {
    now: Number(now),
    digest,
    verify,
    canonicalize(value, without) {
      try {
        return canonicalize(JSON.stringify(value.data), without);
      } catch {
        throw value.mistake("it has no canonical form");
      }
    },
  };
}

/** @param {Json} json */
function read(json) {
  return new Value(JSON.parse(json.text));
}

/**
 * @param {Finding} val
 * @returns {Fact["value"]}
 */
function tagged(val) {
  if (typeof val === "boolean") return { tag: "boolean", val };
  if (typeof val === "number") return { tag: "integer", val: BigInt(val) };
  return typeof val === "string" ? { tag: "text", val } : { tag: "texts", val };
}

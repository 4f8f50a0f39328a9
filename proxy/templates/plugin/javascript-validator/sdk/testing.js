/** @import { Host } from "./validator.js" */
import { createHash } from "node:crypto";

/**
 * Stands in for the proxy in tests. It accepts every signature, or none.
 * @returns {Host}
 */
export function fakeHost({ accepts = true, now = 0 } = {}) {
  return {
    now,
    digest: (data) => createHash("sha256").update(data).digest(),
    canonicalize: (value, without) => canonical(value.data, without),
    verify: () => accepts,
  };
}

/**
 * @param {unknown} data
 * @param {string} [without]
 * @returns {string}
 */
function canonical(data, without) {
  if (Array.isArray(data)) return `[${data.map((item) => canonical(item))}]`;
  if (typeof data !== "object" || data === null) return JSON.stringify(data);
  const members = Object.entries(data).filter(([name]) => name !== without);
  members.sort(([one], [other]) => (one < other ? -1 : 1));
  return `{${members.map(([name, item]) => `${JSON.stringify(name)}:${canonical(item)}`)}}`;
}

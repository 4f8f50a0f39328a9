// The part of wit/plugin.wit that a signed webhook needs. component.js fills in the rest.

/**
 * @typedef {object} Manifest
 * @property {string} name
 * @property {string} version
 * @property {string} schema
 * @property {{ tag: string, keyId: string, timestamp: string, agent: string }} envelope
 *   Names of the top-level members with which the proxy authenticates a message.
 * @property {string[]} stateChanging
 * @property {string} refusalCode The code under which a `Mistake` in a message is refused and recorded.
 */

/** @typedef {boolean | number | string | string[]} FactValue */

/**
 * @typedef {object} Plan Asks policy whether the caller may do `action`, with `facts` as its context.
 * @property {string} action
 * @property {Record<string, FactValue>} facts
 * @property {string} replayId
 * @property {Record<string, string>} [notes]
 *   Written to the audit record as they are, so never text that the sender chose.
 * @property {boolean} [notification] The agent's status is the whole answer.
 */

export {};

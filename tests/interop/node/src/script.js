// What the two TypeScript SDK clients share. drivers/clients.py describes the input and output.
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * @typedef {{method: string, params?: any}} Message
 * @typedef {import("@modelcontextprotocol/sdk/client/index.js").Client} Client1
 * @typedef {import("@modelcontextprotocol/client").Client} Client2
 * @typedef {{timeout: number, onprogress: (progress: object) => void}} Options
 */

const script =
  /** @type {{url: string, token?: string, timeout: number, answers: any, steps: Message[]}} */ (
    await json(process.stdin)
  );
/** @type {Set<string>} */
const notified = new Set();

export const url = new URL(script.url);
export const requestInit = script.token
  ? { headers: { Authorization: `Bearer ${script.token}` } }
  : {};
export const info = { name: "interop", version: "1" };
export const capabilities = { sampling: {}, elicitation: { form: {} }, roots: {} };

/** @param {object} event */
function emit(event) {
  console.log(JSON.stringify(event));
}

/** @param {Message} request */
export function answer({ method, params = {} }) {
  emit({ request: { method, params } });
  return script.answers[method];
}

/** @param {Message} notification */
async function note({ method, params = {} }) {
  notified.add(method);
  emit({ notification: { method, params } });
}

/**
 * @param {Client1 | Client2} client
 * @param {() => Promise<string | undefined>} connect Returns the agreed revision.
 * @param {(params: any, options: Options) => Promise<object>} callTool
 */
export async function run(client, connect, callTool) {
  /** @type {Options} */
  const options = {
    timeout: script.timeout * 1000,
    onprogress: (params) => note({ method: "notifications/progress", params }),
  };
  const { timeout } = options;
  /** @type {Record<string, (params: any) => Promise<object>>} */
  const actions = {
    "completion/complete": (params) => client.complete(params, { timeout }),
    "prompts/get": (params) => client.getPrompt(params, { timeout }),
    "prompts/list": () => client.listPrompts({}, { timeout }),
    "resources/list": () => client.listResources({}, { timeout }),
    "resources/read": (params) => client.readResource(params, { timeout }),
    "resources/subscribe": (params) => client.subscribeResource(params, { timeout }),
    "resources/templates/list": () => client.listResourceTemplates({}, { timeout }),
    "tools/call": (params) => callTool(params, options),
    "tools/list": () => client.listTools({}, { timeout }),
    ping: () => client.ping({ timeout }),
    wait: ({ method }) => waitFor(method, Date.now() + timeout),
  };
  client.fallbackNotificationHandler = note;
  try {
    emit({ revision: await connect() });
    for (const { method, params } of script.steps) {
      try {
        emit({ outcome: { result: await actions[method](params) } });
      } catch (error) {
        emit({ outcome: { error: describe(error) } });
      }
    }
    await /** @type {{terminateSession?: () => Promise<void>}} */ (
      client.transport
    ).terminateSession?.();
  } catch (error) {
    emit({ fatal: `${error} ${JSON.stringify(describe(error))}` });
  }
  await client.close();
}

/**
 * @param {string} method
 * @param {number} deadline
 */
async function waitFor(method, deadline) {
  while (!notified.has(method)) {
    if (Date.now() > deadline) throw new Error(`no ${method} arrived`);
    await sleep(20);
  }
  return {};
}

/** @param {any} error */
function describe({ code, message, data }) {
  // The SDKs also use `code` for HTTP statuses and for names of their own.
  return { code: Number.isInteger(code) && code < 0 ? code : null, message, data: data ?? null };
}

// A scripted client on @a2a-js/sdk. drivers/a2a.py describes the input and output.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";

import * as a2a from "@a2a-js/sdk";
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";

const PATIENCE_MS = 30_000;

// The SDK reports each signature that does not fit there, which is standard output.
console.debug = () => {};

const verify = a2a.verifyAgentCardSignature(async (kid, jku) => {
  const published = await fetch(jku ?? "");
  const { keys } = /** @type {{keys: {kid: string}[]}} */ (await published.json());
  return keys.filter((key) => key.kid === kid)[0];
});

/** @type {import("@a2a-js/sdk/client").Client} */
let client;

/** @param {Record<"url" | "token" | "binding" | "version", string> & {tamper?: [string, string]}} step */
async function connect({ url, token, binding, version, tamper }) {
  /** @type {typeof fetch} */
  const fetchImpl = async (input, init) => {
    const headers = new Headers(init?.headers);
    headers.set("Authorization", `Bearer ${token}`);
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const response = await fetch(input, { ...init, headers, signal });
    if (!tamper) return response;
    return new Response((await response.text()).replaceAll(...tamper), response);
  };
  const options = { fetchImpl, legacyCompat: { enabled: version === "0.3" } };
  const cardResolver = new DefaultAgentCardResolver(options);
  const card = await cardResolver.resolve(`${url}/`);
  await verify(card);
  // Left to itself the SDK takes the newest version.
  card.supportedInterfaces = card.supportedInterfaces.filter(({ protocolVersion }) =>
    protocolVersion.startsWith(version),
  );
  const Transport = binding === "JSONRPC" ? JsonRpcTransportFactory : RestTransportFactory;
  const factory = new ClientFactory({ transports: [new Transport(options)], cardResolver });
  client = await factory.createFromAgentCard(card);
  return card;
}

/** @param {any} step */
function message({ task, context, text, url, at_once }) {
  return a2a.SendMessageRequest.fromJSON({
    message: {
      messageId: randomUUID(),
      role: "ROLE_USER",
      taskId: task,
      contextId: context,
      parts: [{ text }],
    },
    configuration: { returnImmediately: at_once, taskPushNotificationConfig: url && { url } },
  });
}

/**
 * @param {any} step
 * @returns {AsyncGenerator<unknown, void, void>}
 */
async function* perform(step) {
  const task = { tenant: "", id: step.task, metadata: undefined };
  const push = a2a.TaskPushNotificationConfig.fromJSON({
    taskId: step.task,
    id: step.config,
    url: step.url,
  });
  switch (step.do) {
    case "connect":
      return yield await connect(step);
    case "send":
      return yield a2a.Task.toJSON(
        /** @type {a2a.Task} */ (await client.sendMessage(message(step))),
      );
    case "stream":
    case "subscribe":
      for await (const event of step.do === "stream"
        ? client.sendMessageStream(message(step))
        : client.resubscribeTask(task)) {
        yield a2a.StreamResponse.toJSON(event);
      }
      return;
    case "get":
      return yield a2a.Task.toJSON(await client.getTask(task));
    case "cancel":
      return yield a2a.Task.toJSON(await client.cancelTask(task));
    case "list":
      return yield await client.listTasks(a2a.ListTasksRequest.fromJSON({}));
    case "create_push":
      return yield await client.createTaskPushNotificationConfig(push);
    case "get_push":
      return yield await client.getTaskPushNotificationConfig(push);
    case "list_push":
      return yield await client.listTaskPushNotificationConfig(
        a2a.ListTaskPushNotificationConfigsRequest.fromJSON({ taskId: step.task }),
      );
    case "delete_push":
      return await client.deleteTaskPushNotificationConfig(push);
    case "extended_card":
      return yield await client.getAgentCard(undefined, verify);
    default:
      throw new Error(`no step is called ${step.do}`);
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  try {
    for await (const event of perform(JSON.parse(line))) console.log(JSON.stringify({ event }));
    console.log("{}");
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}

// A scripted client on @modelcontextprotocol/sdk 1.x.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";

import { answer, capabilities, info, requestInit, run, url } from "./script.js";

const client = new Client(info, { capabilities });
client.setRequestHandler(CreateMessageRequestSchema, answer);
client.setRequestHandler(ElicitRequestSchema, answer);
client.setRequestHandler(ListRootsRequestSchema, answer);

const transport = new StreamableHTTPClientTransport(url, { requestInit });
await run(
  client,
  () => client.connect(transport).then(() => transport.protocolVersion),
  (params, options) => client.callTool(params, undefined, options),
);

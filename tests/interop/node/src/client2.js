// A scripted client on @modelcontextprotocol/client 2.x.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

import { answer, capabilities, info, requestInit, run, url } from "./script.js";

const client = new Client(info, { capabilities, versionNegotiation: { mode: "auto" } });
client.setRequestHandler("sampling/createMessage", answer);
client.setRequestHandler("elicitation/create", answer);
client.setRequestHandler("roots/list", answer);

const transport = new StreamableHTTPClientTransport(url, { requestInit });
await run(
  client,
  () => client.connect(transport).then(() => client.getNegotiatedProtocolVersion()),
  (params, options) => client.callTool(params, options),
);

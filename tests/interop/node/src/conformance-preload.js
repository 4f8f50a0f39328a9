// Lets the conformance suite reach a server that wants TLS and a bearer token, for which it has no
// options. Only the connection and the Authorization header change; certificates are still checked.
import { subscribe } from "node:diagnostics_channel";
import http from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import tls from "node:tls";

const { TARGET_URL = "", TARGET_TOKEN } = process.env;
const target = new URL(TARGET_URL);
const credentials = TARGET_TOKEN ? { authorization: `Bearer ${TARGET_TOKEN}` } : {};

// Most scenarios use fetch or undici.
subscribe("undici:request:create", (message) => {
  const { request } = /** @type {{request: any}} */ (message);
  if (credentials.authorization && String(request.origin) === target.origin) {
    request.addHeader("authorization", credentials.authorization);
  }
});

// The header scenarios use node:http whatever the URL's scheme.
const send = target.protocol === "https:" ? https.request : http.request;
Object.assign(http, {
  /** @type {(options: http.RequestOptions, respond: () => void) => http.ClientRequest} */
  request: (options, respond) =>
    send({ ...options, headers: { ...options.headers, ...credentials } }, respond),
});

// The DNS rebinding scenario sends a foreign Host, which undici would also want in the certificate.
const { connect } = tls;
const servername = isIP(target.hostname) ? undefined : target.hostname;
Object.assign(tls, {
  /** @type {(options: tls.ConnectionOptions, ready?: () => void) => tls.TLSSocket} */
  connect: (options, ready) => connect({ ...options, servername }, ready),
});

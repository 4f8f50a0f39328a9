// server-everything on Streamable HTTP. It has no setting for the address to listen on, and would
// take every interface.
import http from "node:http";
import net from "node:net";

/**
 * @this {http.Server}
 * @param {string} port
 * @param {() => void} ready
 */
function listenOnLoopback(port, ready) {
  return net.Server.prototype.listen.call(this, { host: "127.0.0.1", port: Number(port) }, ready);
}

Object.assign(http.Server.prototype, { listen: listenOnLoopback });
await import(
  import.meta.resolve("@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js")
);

// oidc-provider on loopback, for drivers/oauth.py, which passes the settings as one JSON argument.
import { createPrivateKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

import Provider from "oidc-provider";

/** @type {{port: number, algorithm: any, keys: string[], clients: any[]}} */
const { port, algorithm, keys, clients } = JSON.parse(process.argv[2]);

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients,
  clientDefaults: { id_token_signed_response_alg: algorithm },
  enabledJWA: { idTokenSigningAlgValues: [algorithm] },
  // The first key signs.
  jwks: { keys: keys.map((file) => createPrivateKey(readFileSync(file)).export({ format: "jwk" })) },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  pkce: { required: () => true },
  features: {
    devInteractions: { enabled: false },
    introspection: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      // Any resource and scope is granted. Two headers of the token request shape the token.
      getResourceServerInfo: (ctx, audience) => ({
        audience,
        scope: String(ctx.oidc.entities.AuthorizationCode?.scope ?? ctx.oidc.params?.scope),
        accessTokenFormat: ctx.get("Token-Format") === "opaque" ? "opaque" : "jwt",
        accessTokenTTL: Number(ctx.get("Token-Lifetime")) || undefined,
        jwt: { sign: { alg: algorithm } },
      }),
    },
  },
});

/**
 * Stands in for the user: signs in as `login_hint` and consents to what was asked.
 * @type {import("node:http").RequestListener}
 */
const consent = async (request, response) => {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = String(params.login_hint);
  const grant = new provider.Grant({ accountId, clientId: String(params.client_id) });
  grant.addResourceScope(String(params.resource), String(params.scope));
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
};

const protocol = provider.callback();
createServer((request, response) => {
  console.log(`request ${request.url?.split("?")[0]}`);
  (request.url?.startsWith("/interaction/") ? consent : protocol)(request, response);
}).listen(port, "127.0.0.1");

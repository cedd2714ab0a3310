// Takes a port, a redirect URI and a client secret. Its own development pages let in any name with any password.
const [port, redirect, secret] = process.argv.slice(2);

import(require.resolve("oidc-provider")).then(({ default: Provider }) => {
  const provider = new Provider(`http://localhost:${port}`, {
    clients: [{ client_id: "reach", client_secret: secret, redirect_uris: [redirect] }],
    pkce: { required: () => true },
    claims: { email: ["email", "email_verified"], profile: ["name"] },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: `${sub}@example.com`, email_verified: sub !== "bob" }),
    }),
  });
  // Those pages would fetch a font from the internet.
  provider.use(async (context, next) => {
    await next();
    if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
  });
  provider.listen(port, "127.0.0.1", () => console.log("listening"));
});

"""An OpenID Connect provider that insists on PKCE, an exact redirect URI, client authentication and one-use codes."""

import base64
import hashlib
import secrets
import time

from aiohttp import web
from joserfc import jwt
from joserfc.jwk import ECKey
from yarl import URL

CLIENT_ID, CLIENT_SECRET = "reach-web", "oidc-client-secret"


class FakeProvider:
    def __init__(self, tls=None):
        self._tls = tls
        self.redirect_uri = None
        self.person = None
        """The claims of whoever is at the provider's page. With nobody, it declines."""
        self.overrides = {}
        """Claims of the ID token that a faulty provider gets wrong."""
        self.thin_tokens = False
        """The person's claims come only from the user info endpoint."""
        self.withheld = set()
        """These claims alone come only from there."""
        self.published_key = self.signing_key = self.new_key()
        self._grants, self._access = {}, {}

    @staticmethod
    def new_key():
        return ECKey.generate_key("P-256", {"kid": "current"})

    async def __aenter__(self):
        app = web.Application()
        app.router.add_get("/.well-known/openid-configuration", self._discovery)
        app.router.add_get("/authorize", self._authorize)
        app.router.add_post("/token", self._token)
        app.router.add_get("/userinfo", self._user_info)
        app.router.add_get("/keys", self._keys)
        self._runner = web.AppRunner(app)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls).start()
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    @property
    def settings(self):
        return {"issuer": self.url, "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}

    async def _discovery(self, request):
        paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "userinfo_endpoint": "userinfo"}
        endpoints = {name: f"{self.url}/{path}" for name, path in paths.items()}
        return web.json_response({"issuer": self.url, "jwks_uri": f"{self.url}/keys", **endpoints})

    async def _keys(self, request):
        return web.json_response({"keys": [self.published_key.as_dict(private=False)]})

    async def _authorize(self, request):
        asked = request.query
        fixed = {"client_id": CLIENT_ID, "redirect_uri": self.redirect_uri, "response_type": "code"}
        right = all(asked.get(name) == value for name, value in {**fixed, "code_challenge_method": "S256"}.items())
        complete = all(asked.get(name) for name in ("state", "nonce", "code_challenge"))
        if not (right and complete and {"openid", "email"} <= set(asked.get("scope", "").split())):
            raise web.HTTPBadRequest(text="invalid_request")
        answer = {"error": "access_denied"}
        if self.person:
            answer = {"code": secrets.token_urlsafe()}
            self._grants[answer["code"]] = (asked, self.person)
        raise web.HTTPFound(URL(self.redirect_uri).with_query(state=asked["state"], **answer))

    async def _token(self, request):
        form, basic = await request.post(), base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        if request.headers.get("Authorization") != f"Basic {basic}":
            return web.json_response({"error": "invalid_client"}, status=401)
        asked, person = self._grants.pop(form.get("code"), ({}, None))
        verifier = form.get("code_verifier", "")
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        proven = 43 <= len(verifier) <= 128 and challenge == asked.get("code_challenge")
        if not proven or (form.get("grant_type"), form.get("redirect_uri")) != (
            "authorization_code",
            self.redirect_uri,
        ):
            return web.json_response({"error": "invalid_grant"}, status=400)
        now, access = int(time.time()), secrets.token_urlsafe()
        self._access[f"Bearer {access}"] = {"sub": "subject-1", **person}
        claims = {"iss": self.url, "aud": CLIENT_ID, "sub": "subject-1", "iat": now, "exp": now + 300}
        claims |= {"nonce": asked["nonce"], **({} if self.thin_tokens else person), **self.overrides}
        claims = {name: value for name, value in claims.items() if name not in self.withheld}
        id_token = jwt.encode({"alg": "ES256", "kid": "current"}, claims, self.signing_key)
        return web.json_response({"token_type": "Bearer", "access_token": access, "id_token": id_token})

    async def _user_info(self, request):
        if not (person := self._access.get(request.headers.get("Authorization"))):
            raise web.HTTPUnauthorized
        return web.json_response(person)

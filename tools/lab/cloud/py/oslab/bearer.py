"""Stands in for mod_auth_openidc: gives Keystone the claims of a verified bearer token."""

import re
import ssl
import sys
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import jwt

from oslab import issuer

PROTECTED = re.compile(r"/v3/OS-FEDERATION/identity_providers/[^/]+/protocols/openid/auth/?")


def verify(authorization: str) -> dict[str, Any]:
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() != "bearer":
        raise jwt.InvalidTokenError("no bearer token")
    trust = ssl.create_default_context(cafile=issuer.CA)
    keys = jwt.PyJWKClient(issuer.URL + "/jwks", ssl_context=trust)
    claims: dict[str, Any] = jwt.decode(
        token,
        keys.get_signing_key_from_jwt(token).key,
        algorithms=["RS256"],
        issuer=issuer.URL,
        audience=[issuer.CLIENT, "openid"],  # that of Glewlwyd's access tokens is their scope
        options={"require": ["exp", "sub"]},
    )
    return claims


def protect(keystone: WSGIApplication) -> WSGIApplication:
    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if PROTECTED.fullmatch(environ["PATH_INFO"]):
            try:
                claims = verify(environ.get("HTTP_AUTHORIZATION", ""))
            except jwt.PyJWTError as error:
                print(f"refused a bearer token: {error}", file=sys.stderr)
                start_response("401 Unauthorized", [("WWW-Authenticate", "Bearer")])
                return []
            for name, value in claims.items():
                values = value if isinstance(value, list) else [value]
                environ["OIDC-" + name] = ";".join(map(str, values))
        return keystone(environ, start_response)

    return application

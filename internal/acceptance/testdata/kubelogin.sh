#!/bin/sh
# Stands in for "kubectl oidc-login", which would open a browser.
set -eu
[ "$*" = "oidc-login get-token --oidc-issuer-url=$BAY_TEST_OIDC_ISSUER --oidc-client-id=$BAY_TEST_OIDC_CLIENT_ID" ]
printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}' "$ID_TOKEN"

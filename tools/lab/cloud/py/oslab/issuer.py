"""Makes the keys and the database of Glewlwyd, the OIDC issuer.

Usage: python3 -m oslab.issuer
"""

import base64
import hashlib
import json
import os
import secrets
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

HOME = Path(os.environ["STATE"], "oidc")
CA = HOME / "ca.pem"
URL = f"https://{os.environ['IP']}:{os.environ['OIDC_PORT']}/api/oidc"
SCHEMA = Path(os.environ["GLEWLWYD"], "usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")

# lib/testenv.sh tells the tests these.
CLIENT, USER, GROUP, PASSWORD = "bay", "ann", "operators", "lab"


def openssl(arguments: str) -> None:
    subprocess.run(["openssl", *arguments.split()], cwd=HOME, check=True)


def make_keys() -> None:
    certificate = "req -x509 -newkey rsa:2048 -noenc -days 3650"
    openssl(
        f"{certificate} -subj /CN=lab-oidc-ca -keyout ca.key -out {CA}"
        " -addext keyUsage=critical,keyCertSign"
    )
    openssl(
        f"{certificate} -subj /CN=lab-oidc -keyout server.key -out server.pem"
        f" -CA {CA} -CAkey ca.key -addext basicConstraints=CA:FALSE"
        f" -addext subjectAltName=IP:{os.environ['IP']} -addext extendedKeyUsage=serverAuth"
    )
    openssl("genrsa -out signing.key 2048")
    openssl("rsa -in signing.key -pubout -out signing.pem")


def hashed(password: str) -> str:
    """The form that Glewlwyd's database modules store."""
    salt = secrets.token_hex(8).encode()
    digest = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1000)
    return base64.b64encode(digest + salt).decode()


def insert(db: sqlite3.Connection, table: str, **row: object) -> int | None:
    columns, marks = ", ".join(row), ", ".join("?" * len(row))
    return db.execute(
        f"insert into {table} ({columns}) values ({marks})", [*row.values()]
    ).lastrowid


def add_plugin(db: sqlite3.Connection) -> None:
    parameters = {
        "iss": URL,
        "jwt-type": "rsa",
        "jwt-key-size": "256",
        "key": (HOME / "signing.key").read_text(),
        "cert": (HOME / "signing.pem").read_text(),
        "jwks-show": True,
        "access-token-duration": 3600,
        "allow-non-oidc": True,  # it counts the two grants as plain OAuth
        "auth-type-password-enabled": True,
        "auth-type-client-enabled": True,
        "email-claim": "mandatory",
        "claims": [{"name": "groups", "user-property": "groups", "mandatory": True}],
    }
    insert(
        db,
        "g_plugin_module_instance",
        gpmi_module="oidc",
        gpmi_name="oidc",
        gpmi_parameters=json.dumps(parameters),
    )


def add_user(db: sqlite3.Connection) -> None:
    # Only a property that may have several values becomes an array.
    formats = {"groups": {"multiple": True, "read": True}}
    parameters = {"use-glewlwyd-connection": True, "data-format": formats}
    db.execute("update g_user_module_instance set gumi_parameters = ?", [json.dumps(parameters)])
    user = insert(db, "g_user", gu_username=USER, gu_email=f"{USER}@lab.test")
    insert(db, "g_user_password", gu_id=user, guw_password=hashed(PASSWORD))
    insert(db, "g_user_property", gu_id=user, gup_name="groups", gup_value=GROUP)
    scope = insert(db, "g_user_scope", gus_name="openid")
    insert(db, "g_user_scope_user", gu_id=user, gus_id=scope)


def add_client(db: sqlite3.Connection) -> None:
    client = insert(
        db, "g_client", gc_client_id=CLIENT, gc_confidential=1, gc_password=hashed(PASSWORD)
    )
    properties = {
        "authorization_type": ["password", "client_credentials"],
        "token_endpoint_auth_method": ["client_secret_basic", "client_secret_post"],
    }
    for name, values in properties.items():
        for value in values:
            insert(db, "g_client_property", gc_id=client, gcp_name=name, gcp_value=value)
    scope = insert(db, "g_client_scope", gcs_name="openid")
    insert(db, "g_client_scope_client", gc_id=client, gcs_id=scope)


def main() -> None:
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir()
    make_keys()
    with closing(sqlite3.connect(HOME / "glewlwyd.db")) as db, db:
        db.executescript(SCHEMA.read_text())
        # The schema comes with an administrator whose password is published.
        db.execute("update g_user set gu_enabled = 0")
        add_plugin(db)
        add_user(db)
        add_client(db)


if __name__ == "__main__":
    main()

"""An identity provider with one RSA key, which the openssl command makes and signs with."""

import base64
import json
import subprocess
import tempfile
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rows import PROVIDER_PORT

KEY_ID = "bench"


def base64url(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def openssl(*arguments: str, stdin: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *arguments], input=stdin, check=True, capture_output=True).stdout


@cache
def private_key() -> bytes:
    return openssl("genrsa", "2048")


def sign(message: bytes) -> bytes:
    """The RS256 signature."""
    with tempfile.NamedTemporaryFile(buffering=0) as key:
        key.write(private_key())
        return openssl("dgst", "-sha256", "-sign", key.name, stdin=message)


class KeySet(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        modulus = openssl("rsa", "-noout", "-modulus", stdin=private_key()).decode().removeprefix("Modulus=")
        key = {"kty": "RSA", "kid": KEY_ID, "n": base64url(bytes.fromhex(modulus)).decode(), "e": "AQAB"}
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps({"keys": [key]}).encode())


def start() -> None:
    private_key()  # Made here, so that two threads cannot each make one.
    server = ThreadingHTTPServer(("127.0.0.1", PROVIDER_PORT), KeySet)
    threading.Thread(target=server.serve_forever, daemon=True).start()

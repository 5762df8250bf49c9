"""The soak's traffic: every kind of request, good and bad, each new wherever a sender can choose."""

import http.client
import random
import socket
import struct
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

from rows import Load
from servers import Server
from traffic import SECRET, Event, Request, events, token, wolfram

CYCLE = events(Load(), seed=1)
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
PAST_THE_LIMIT = b"x" * ((1 << 20) + 1)
RESET_ON_CLOSE = struct.pack("ii", 1, 0)
BINARY, STRUCTURED, BATCH = Load(), Load(mode="structured"), Load(mode="batch", events=20)


def word() -> str:
    return random.randbytes(8).hex()


def request(load: Load = BINARY, **attributes: str) -> Request:
    def event() -> Event:
        model = random.choice(CYCLE)
        made_up = {"id": word(), "source": f"/{word()}", "type": word(), f"x{word()}": word()}
        return Event(model.attributes | made_up | attributes, model.data)

    return wolfram(load, [event() for _ in range(load.events)], 0, "")


def with_header(plain: Request, name: str, value: str) -> Request:
    return replace(plain, headers=plain.headers | {name: value})


def with_fresh_token(secret: str = SECRET) -> Request:
    # It is long, so that a cache of tokens is soon full, and one with no bound soon shows.
    return with_header(request(), "authorization", f"Bearer {token.__wrapped__(word() * 400, secret, 'HS256')}")


class Sender:
    """One client. It counts its requests, and the answers that were not the right ones."""

    def __init__(self, server: Server, churn: float) -> None:
        self.server, self.churn = server, churn
        self.connection = server.connection()
        self.sent = 0
        self.wrong: Counter[str] = Counter()

    def rounds(self) -> Iterator[None]:
        """Sends one request a step, for ever, and every kind in each round."""
        kinds = KEEPING | CLOSING if self.churn else KEEPING
        while True:
            for name in random.sample(list(kinds), len(kinds)):
                self.send(name)
                yield

    def send(self, name: str) -> None:
        expected, send = (KEEPING | CLOSING)[name]
        try:
            answer: object = send(self)
        except (OSError, http.client.HTTPException, subprocess.SubprocessError) as error:
            answer = type(error).__name__
            self.connection.close()
        self.sent += 1
        if answer != expected:
            self.wrong[f"{name}: {answer}, not {expected}"] += 1
        if random.random() < self.churn:
            self.connection.close()

    def ask(self, request: Request, method: str = "POST", chunked: bool = False) -> int:
        self.connection.request(
            method, request.path, iter([request.body]) if chunked else request.body, request.headers
        )
        response = self.connection.getresponse()
        response.read()
        return response.status

    def ask_over_http2(self, request: Request) -> int:
        headers = [f"-H{name}: {value}" for name, value in request.headers.items()]
        curl = ["curl", "-s", "--noproxy", "*", "--http2-prior-knowledge", "-o", "/dev/null", "-w", "%{http_code}"]
        curl += [*headers, "--data-binary", "@-", self.server.url + request.path]
        return int(subprocess.run(curl, input=request.body, capture_output=True, timeout=15, check=True).stdout)

    def hang_up(self, sent: bytes) -> None:
        with closing(socket.create_connection(self.server.address, timeout=15)) as connection:
            if random.random() < 0.5:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
            connection.sendall(sent)


Kinds = dict[str, tuple[int | None, Callable[[Sender], int | None]]]

# These leave their connection open, so one sender can keep one for the whole run.
KEEPING: Kinds = {
    "binary": (200, lambda s: s.ask(request())),
    "structured": (200, lambda s: s.ask(request(STRUCTURED))),
    "base64": (200, lambda s: s.ask(request(Load(mode="base64")))),
    "chunked": (200, lambda s: s.ask(request(), chunked=True)),
    "gzip": (200, lambda s: s.ask(request(STRUCTURED).gzipped())),
    "large": (200, lambda s: s.ask(replace(request(), body=PAST_THE_LIMIT[: random.randrange(200_000)]))),
    "batch": (200, lambda s: s.ask(request(BATCH))),
    "validate": (200, lambda s: s.ask(request(Load(validate=True)))),
    "fresh token": (200, lambda s: s.ask(with_fresh_token())),
    "traced": (200, lambda s: s.ask(with_header(request(), "traceparent", f"00-{word()}{word()}-{word()}-01"))),
    "bad batch": (207, lambda s: s.ask(request(BATCH, time=word()))),
    "bad event": (400, lambda s: s.ask(request(time=word()))),
    "bad JSON": (400, lambda s: s.ask(replace(request(STRUCTURED), body=b"{" + word().encode()))),
    "bad gzip": (400, lambda s: s.ask(with_header(request(), "content-encoding", "gzip"))),
    "forged token": (401, lambda s: s.ask(with_fresh_token(word()))),
    "junk token": (401, lambda s: s.ask(with_header(request(), "authorization", f"Bearer {word()}"))),
    "made-up path": (404, lambda s: s.ask(replace(request(), path=f"/{word()}"))),
    "made-up method": (405, lambda s: s.ask(request(), method=word().upper())),
    "made-up coding": (415, lambda s: s.ask(with_header(request(), "content-encoding", word()))),
}
CLOSING: Kinds = {
    "oversize": (413, lambda s: s.ask(replace(request(), body=PAST_THE_LIMIT), chunked=random.random() < 0.5)),
    "HTTP/2": (200, lambda s: s.ask_over_http2(request())),
    "hang-up at once": (None, partial(Sender.hang_up, sent=b"")),
    "hang-up in the head": (None, lambda s: s.hang_up(request().http1()[:100])),
    "hang-up in the body": (None, lambda s: s.hang_up(request().http1()[:-100])),
    "hang-up before the answer": (None, lambda s: s.hang_up(request().http1())),
    "hang-up in HTTP/2": (None, partial(Sender.hang_up, sent=HTTP2_PREFACE)),
    "not HTTP": (None, lambda s: s.hang_up(random.randbytes(200))),
}

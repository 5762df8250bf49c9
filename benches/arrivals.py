"""Open-loop load: requests fall due at a fixed rate whatever the server does, and are timed from then."""

import re
import select
import socket
import time
from contextlib import ExitStack

from drivers import Tally, percentiles
from polling import poll
from traffic import Request
from window import Window

HEAD = re.compile(rb"content-length: *(\d+)\r\n(?:[^\r]+\r\n)*\r\n", re.IGNORECASE)


class Pool:
    def __init__(self, stack: ExitStack, address: tuple[str, int], connections: int) -> None:
        self.epoll = stack.enter_context(select.epoll())
        self.free = [stack.enter_context(socket.create_connection(address)) for _ in range(connections)]
        for connection in self.free:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.epoll.register(connection, select.EPOLLIN)
        self.busy: dict[int, tuple[socket.socket, float, bytearray]] = {}
        self.latencies: list[float] = []
        self.accepted = self.refused = 0

    def send(self, request: bytes, due: float) -> None:
        connection = self.free.pop()
        self.busy[connection.fileno()] = connection, due, bytearray()
        connection.sendall(request)

    def receive(self, seconds: float) -> None:
        for fd, _ in poll(self.epoll, seconds):
            if fd not in self.busy or not (data := self.busy[fd][0].recv(65536)):
                raise ConnectionError("the server closed a connection")
            connection, due, answer = self.busy[fd]
            answer += data
            head = HEAD.search(answer)
            if head and len(answer) >= head.end() + int(head[1]):
                self.latencies.append((time.monotonic() - due) * 1000)
                if answer.startswith(b"HTTP/1.1 200"):
                    self.accepted += 1
                else:
                    self.refused += 1
                del self.busy[fd]
                self.free.append(connection)

    def drain(self) -> None:
        deadline = time.monotonic() + 15
        while self.busy and time.monotonic() < deadline:
            self.receive(0.1)


def arrivals(requests: list[Request], connections: int, window: Window, rate: float) -> Tally:
    wires = [request.http1() for request in requests]
    with ExitStack() as stack:
        pool = Pool(stack, window.server.address, connections)
        # A connection's first request can cost far more than its others.
        for n in range(connections):
            pool.send(wires[n % len(wires)], time.monotonic())
        pool.drain()
        pool.latencies.clear()

        window.open()
        began, sent, total = time.monotonic(), 0, round(rate * window.seconds)
        while sent < total and (now := time.monotonic()) < began + window.seconds + 1:
            while pool.free and sent < total and (due := began + sent / rate) <= now:
                pool.send(wires[sent % len(wires)], due)
                sent += 1
            pool.receive(began + sent / rate - time.monotonic() if pool.free else 0.1)
        # A server that fell this far behind is charged only the wait so far for what was never sent.
        unsent = [(time.monotonic() - began - n / rate) * 1000 for n in range(sent, total)]
        pool.drain()
        window.close()
    return Tally(pool.accepted, pool.refused, len(pool.busy), 0, *percentiles(pool.latencies + unsent))

"""relay.py MS FROM:TO... forwards loopback ports, adding MS to each round trip.

The whole delay is on the way to the broker: a client cannot tell, and it takes half the timers.
"""

import select
import socket
import sys
import time
from collections import deque
from contextlib import suppress

from polling import poll


class End:
    """One of a relayed connection's two sockets."""

    other: "End"

    def __init__(self, connection: socket.socket, delayed: bool) -> None:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket, self.delayed, self.unsent = connection, delayed, b""


class Relay:
    def __init__(self, delay: float, routes: dict[int, int]) -> None:
        self.delay = delay
        self.epoll = select.epoll()
        self.ends: dict[int, End] = {}
        self.held: deque[tuple[float, End, bytes]] = deque()
        self.listeners: dict[int, tuple[socket.socket, int]] = {}
        for port, target in routes.items():
            listener = socket.create_server(("127.0.0.1", port), backlog=4096)
            self.listeners[listener.fileno()] = listener, target
            self.epoll.register(listener, select.EPOLLIN)

    def run(self) -> None:
        while True:
            for fd, events in poll(self.epoll, self.held[0][0] - time.monotonic() if self.held else None):
                if fd in self.listeners:
                    self.accept(*self.listeners[fd])
                elif fd in self.ends and events & select.EPOLLOUT:
                    self.epoll.modify(fd, select.EPOLLIN)
                    self.send(self.ends[fd], b"")
                elif fd in self.ends:
                    self.receive(self.ends[fd])
            while self.held and self.held[0][0] <= time.monotonic():
                self.send(*self.held.popleft()[1:])

    def accept(self, listener: socket.socket, target: int) -> None:
        connection = listener.accept()[0]
        try:
            broker = End(socket.create_connection(("127.0.0.1", target)), delayed=True)
        except OSError:
            connection.close()
            return
        client = End(connection, delayed=False)
        client.other, broker.other = broker, client
        for end in client, broker:
            self.ends[end.socket.fileno()] = end
            self.epoll.register(end.socket, select.EPOLLIN)

    def receive(self, end: End) -> None:
        try:
            data = end.socket.recv(65536)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            for each in end, end.other:
                del self.ends[each.socket.fileno()]
                each.socket.close()
        elif end.other.delayed:
            self.held.append((time.monotonic() + self.delay, end.other, data))
        else:
            self.send(end.other, data)

    def send(self, end: End, data: bytes) -> None:
        end.unsent += data
        with suppress(OSError):  # Full, which is handled below, or closed, which `receive` sees.
            end.unsent = end.unsent[end.socket.send(end.unsent) :]
        if end.unsent and end.socket.fileno() >= 0:
            self.epoll.modify(end.socket, select.EPOLLIN | select.EPOLLOUT)


if __name__ == "__main__":
    pairs = (route.split(":") for route in sys.argv[2:])
    Relay(float(sys.argv[1]) / 1000, {int(port): int(target) for port, target in pairs}).run()

"""Waiting on sockets with a timeout finer than epoll's whole milliseconds."""

import select


def poll(epoll: select.epoll, seconds: float | None) -> list[tuple[int, int]]:
    if seconds is None:
        return epoll.poll()
    if seconds > 0 and not select.select([epoll], [], [], seconds)[0]:
        return []
    return epoll.poll(0)

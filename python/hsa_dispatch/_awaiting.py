"""`await event` under asyncio. Each loop has one descriptor for all its events, and no thread."""

from __future__ import annotations

import asyncio
import itertools
import weakref

from . import _native


class Waiters:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.mailbox = _native.Mailbox()
        self.futures: dict[int, asyncio.Future[None]] = {}
        self.tokens = itertools.count()
        loop.add_reader(self.mailbox.fileno(), self.wake)

    def wake(self) -> None:
        for token in self.mailbox.take():
            future = self.futures.pop(token, None)
            if future is not None and not future.done():
                future.set_result(None)


_WAITERS: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, Waiters] = (
    weakref.WeakKeyDictionary()
)


async def completion(event: _native.Event) -> None:
    if event.query():
        return
    loop = asyncio.get_running_loop()
    waiters = _WAITERS.get(loop) or _WAITERS.setdefault(loop, Waiters(loop))
    token = next(waiters.tokens)
    future = waiters.futures[token] = loop.create_future()
    try:
        waiters.mailbox.watch(event, token)
        await future
    finally:
        waiters.futures.pop(token, None)
    # It raises the failure, if that is how the event ended.
    event.query()

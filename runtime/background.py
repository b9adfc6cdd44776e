"""The one event loop on which a program that is not a node talks to nodes.

It has a thread of its own, since the caller's may be running a loop already, as a notebook's is. It is never closed,
since gRPC goes on posting to every loop that it has been used on.
"""

import asyncio
from functools import cache
from threading import Thread


@cache
def background_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="edgeledger", daemon=True).start()
    return loop

"""Usage: python -m bench.peers.delay PORT SECONDS

Passes connections on to a loopback port, and holds back all that it sends for SECONDS, as a distant
server's replies are. Prints its own port, and ends when its input does.
"""

import asyncio
import sys
from collections import deque
from typing import cast


class End(asyncio.Protocol):
    """One end of a relayed connection. What it receives reaches `other` after `delay`."""

    def __init__(self, delay: float) -> None:
        self.delay = delay
        self.other: asyncio.Transport | None = None
        self.waiting: deque[bytes | None] = deque()  # None stands for the end

    def data_received(self, data: bytes) -> None:
        self.queue(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.queue(None)

    def queue(self, data: bytes | None) -> None:
        self.waiting.append(data)
        asyncio.get_running_loop().call_later(self.delay, self.pass_on)

    def pass_on(self) -> None:
        data = self.waiting.popleft()
        if self.other is None or self.other.is_closing():
            return
        if data is None:
            self.other.close()
        else:
            self.other.write(data)


class Client(End):
    def __init__(self, port: int, reply_delay: float) -> None:
        super().__init__(0)
        self.port = port
        self.server = End(reply_delay)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.server.other = cast(asyncio.Transport, transport)
        self.server.other.pause_reading()
        self.connecting = asyncio.create_task(self.connect(self.server.other))

    async def connect(self, own: asyncio.Transport) -> None:
        loop = asyncio.get_running_loop()
        self.other, _ = await loop.create_connection(lambda: self.server, "127.0.0.1", self.port)
        own.resume_reading()


async def serve(port: int, delay: float) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Client(port, delay), "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2])))

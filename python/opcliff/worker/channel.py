"""The worker's end of src/process/channel.h: JSON messages, with descriptors alongside."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Sequence
from typing import Any

CONTROL_FD = 3
REPORT_FD = 4
MOST_FILES = 200

Json = dict[str, Any]


class Channel:
    """Blocks until a whole message has gone or come."""

    def __init__(self) -> None:
        self._socket = socket.socket(fileno=CONTROL_FD)

    def send(self, message: Json, files: Sequence[int] = ()) -> None:
        text = json.dumps(message, allow_nan=False, ensure_ascii=False).encode(errors="replace")
        data = len(text).to_bytes(4, "little") + text
        sent = socket.send_fds(self._socket, [data[:4]], files) if files else 0
        self._socket.sendall(data[sent:])

    def receive(self) -> tuple[Json, list[int]]:
        """The next request. Ends the process once the engine has gone."""
        header, files, _, _ = socket.recv_fds(self._socket, 4, MOST_FILES)
        header += self._read(4 - len(header))
        return json.loads(self._read(int.from_bytes(header, "little"))), files

    def ask(self, question: Json) -> bool:
        """Has the engine decide something in the middle of a request, and waits for its answer."""
        self.send({"question": question})
        return bool(self.receive()[0]["answer"])

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            chunk = self._socket.recv(size - len(data))
            if not chunk:
                os._exit(0)
            data += chunk
        return bytes(data)

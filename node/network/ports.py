"""A listening port that is served by threads."""

import logging
import socket
import socketserver
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from node.text import cause
from pipelines.errors import InputError

log = logging.getLogger(__name__)


@contextmanager
def binding(host: str, port: int) -> Iterator[tuple[socket.AddressFamily, Any]]:
    """The address to listen on: IPv4 first, since that is how callers are usually listed."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        yield family, address
    except OSError as error:
        raise InputError(f"Cannot listen on {host} port {port}: {error.strerror}.") from error


class Port(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, host: str, port: int) -> None:
        with binding(host, port) as (self.address_family, address):
            super().__init__(address, socketserver.BaseRequestHandler)

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.25,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.error("A connection from %s failed: %s", client_address[0], cause(sys.exception() or Exception()))

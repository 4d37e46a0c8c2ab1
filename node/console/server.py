"""Serving the console from the node's own process."""

import io
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler

from flask import Flask

from node.console.app import create_app
from node.network import tls
from node.network.ports import Port
from node.service.settings import Console, Tls
from node.service.site import Site

_CONNECTIONS = 64


class _Handler(WSGIRequestHandler):
    timeout = 10

    def handle(self) -> None:
        # Browsers open connections that they never use, and drop those whose certificate they doubt.
        with suppress(OSError):
            super().handle()

    def get_stderr(self) -> io.StringIO:
        return io.StringIO()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _WebPort(Port):
    def __init__(self, settings: Console, app: Flask) -> None:
        self._app = app
        self._context = _tls_context(settings)
        self._room = threading.Semaphore(_CONNECTIONS)
        self.base_environ = {
            "SERVER_NAME": settings.host,
            "SERVER_PORT": str(settings.port),
            "SCRIPT_NAME": "",
            "HTTPS": "on" if self._context else "off",
        }
        super().__init__(settings.host, settings.port, _Handler)

    def get_app(self) -> Flask:
        return self._app

    def get_request(self) -> tuple[Any, Any]:
        connection, address = super().get_request()
        if self._context:
            # The handshake waits for the connection's own thread, so a silent caller holds up nobody.
            connection = self._context.wrap_socket(connection, True, do_handshake_on_connect=False)
        return connection, address

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        finally:
            self._room.release()


def _tls_context(settings: Console) -> ssl.SSLContext | None:
    if not settings.certificate:
        return None
    files = Tls(certificate=settings.certificate, key=settings.key, trusted=settings.certificate)
    context = tls.server_context(files)
    # People show a password, not a certificate.
    context.verify_mode = ssl.CERT_NONE
    return context


@contextmanager
def console(site: Site, held_up: Callable[[], str | None] = lambda: None) -> Iterator[None]:
    """`held_up` says what, if anything, keeps the node from measuring."""
    assert site.settings.console
    port = _WebPort(site.settings.console, create_app(site, site.settings.console, held_up))
    port.start()
    try:
        yield
    finally:
        port.close()

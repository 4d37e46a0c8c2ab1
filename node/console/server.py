"""Serving web pages from the node's own process, with Cheroot."""

import logging
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from flask import Flask

from node.console.app import create_app
from node.network import tls
from node.network.ports import binding
from node.review.questions import Ask
from node.settings import Console, Tls
from node.site import MEGABYTE, Site

_THREADS = 32
_WAITING_CONNECTIONS = 32

log = logging.getLogger(__name__)


class _Server(wsgi.Server):
    max_request_header_size = 64 * 1024
    max_request_body_size = 4 * MEGABYTE
    expiration_interval = 0.1

    def bind(self, *arguments: Any, **options: Any) -> Any:
        """Cheroot would turn the system's reason into a message of its own."""
        with binding(*self.bind_addr):
            return super().bind(*arguments, **options)

    def process_conn(self, conn: Any) -> None:
        """Cheroot would queue connections without limit, and use up the files that the listener needs."""
        if self.requests.qsize < _WAITING_CONNECTIONS:
            super().process_conn(conn)
        else:
            conn.close()

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        """Only what is grave: browsers drop connections all the time, as when they doubt a certificate."""
        if level >= logging.ERROR:
            log.error("The web server failed: %s", msg.partition("(")[0])


class _Encryption(BuiltinSSLAdapter):
    """Leaves the TLS handshake to the connection's own thread, so that a silent caller holds up no other."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self.context = context

    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        wrapped = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return wrapped, {"wsgi.url_scheme": "https"}


@contextmanager
def serving(app: Flask, host: str, port: int, context: ssl.SSLContext | None = None) -> Iterator[int]:
    """Serve `app` for the length of the block. It yields the port, which the system chooses if given 0."""
    with binding(host, port) as (_, address):
        server = _Server(
            address[:2], app, _THREADS, "shoulder-node", request_queue_size=128, shutdown_timeout=1
        )
    server.ssl_adapter = _Encryption(context) if context else None
    server.prepare()
    threading.Thread(target=server.serve, daemon=True).start()
    try:
        yield int(server.bind_addr[1])
    finally:
        server.stop()


def console(
    site: Site, held_up: Callable[[], str | None] = lambda: None, ask: Ask | None = None
) -> AbstractContextManager[int]:
    """`held_up` says what, if anything, keeps the node from measuring. `ask` reaches its worker."""
    settings = site.settings.console
    assert settings
    app = create_app(site, settings, held_up, ask)
    return serving(app, settings.host, settings.port, _tls_context(settings))


def _tls_context(settings: Console) -> ssl.SSLContext | None:
    if not settings.certificate:
        return None
    files = Tls(certificate=settings.certificate, key=settings.key, trusted=settings.certificate)
    context = tls.server_context(files)
    # People show a password, not a certificate.
    context.verify_mode = ssl.CERT_NONE
    return context

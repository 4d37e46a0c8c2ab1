"""The DICOM port."""

import socket
import ssl
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from pynetdicom import Association, evt

from node.network import tls, transport
from node.network.calling import application_entity
from node.network.commitment import answer_report
from node.network.contexts import contexts_for
from node.network.gate import Rights
from node.network.messages import messages_of
from node.network.ports import Port
from node.records import audit
from node.site import Site
from node.spool.receiver import Receiver
from node.text import printable

GREETING_SECONDS = 10
# At once, from listed addresses and from others.
CONNECTIONS, STRANGERS = 512, 8
_REJECTIONS_A_MINUTE = 20

# The result, source and reason of an A-ASSOCIATE-RJ, PS3.8 table 9-21.
_UNKNOWN_CALLER = (1, 1, 3)
_UNKNOWN_CALLED = (1, 1, 7)
_TOO_MANY = (2, 3, 2)


class Listener(Port):
    """A connection becomes an association only once it has spoken, so port probes cost little."""

    def __init__(self, site: Site, on_received: Callable[[], None]) -> None:
        self._site = site
        self._on_received = on_received
        self._settings = settings = site.settings.listener
        self._tls = tls.server_context(settings.tls) if settings.tls else None
        self._entity = application_entity(settings.ae_title, settings.idle_seconds)
        self._entity.acse_timeout = GREETING_SECONDS
        # We count associations ourselves.
        self._entity.maximum_associations = sys.maxsize
        self._changed = threading.Condition()
        self._counts: Counter[str] = Counter()
        self._open: set[socket.socket] = set()
        self._rejected: tuple[int, set[str]] = (0, set())
        super().__init__(settings.host, settings.port)

    @property
    def associations(self) -> int:
        return self._counts["association"]

    def drain(self, seconds: float) -> None:
        """Stop listening, give the open associations time to end, and then end them."""
        self.close()
        with self._changed:
            self._changed.wait_for(lambda: not self._open, seconds)
            for connection in self._open:
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)
            self._changed.wait_for(lambda: not self._open, GREETING_SECONDS)

    def finish_request(self, request: Any, client_address: Any) -> None:
        address = client_address[0]
        rights = Rights.of(address, self._site.settings)
        kind, limit = ("connection", CONNECTIONS) if rights else ("stranger", STRANGERS)
        with self._counted(kind, limit) as free:
            if free and (connection := self._greet(request, address)):
                with connection:
                    self._serve(connection, address, rights)

    @contextmanager
    def _counted(self, kind: str, limit: int) -> Iterator[bool]:
        """Count one more of this kind while the block lasts, or give False at the limit."""
        with self._changed:
            free = self._counts[kind] < limit
            self._counts[kind] += free
        try:
            yield free
        finally:
            with self._changed:
                self._counts[kind] -= free

    def _greet(self, connection: socket.socket, address: str) -> socket.socket | None:
        try:
            connection.settimeout(GREETING_SECONDS)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if not connection.recv(1, socket.MSG_PEEK):
                return None
            return self._tls.wrap_socket(connection, server_side=True) if self._tls else connection
        except ssl.SSLError as error:
            self._note_rejection(address, f"The TLS handshake failed: {error.reason}.")
        except OSError:
            pass
        return None

    def _serve(self, connection: socket.socket, address: str, rights: Rights) -> None:
        limit = self._site.settings.limits.associations

        def on_requested(event: evt.Event) -> None:
            request = assoc.requestor.primitive
            assert request
            title = _title(request.calling_ae_title)
            caller = f"{title}@{address}"
            destinations = rights.confirms_for(title)
            if title not in rights.storing and not destinations:
                self._reject(
                    assoc, caller, _UNKNOWN_CALLER, "This AE title and address are not a listed caller."
                )
            elif (called := _title(request.called_ae_title)) != self._settings.ae_title:
                self._reject(assoc, caller, _UNKNOWN_CALLED, f"It called {called}.")
            elif not stack.enter_context(self._counted("association", limit)):
                self._reject(assoc, caller, _TOO_MANY, "The limit of associations is reached.")
            else:
                connection.settimeout(self._settings.idle_seconds)
                assoc.acceptor.supported_contexts = contexts_for(
                    request.presentation_context_definition_list,
                    may_store=title in rights.storing,
                    may_confirm=bool(destinations),
                )
                if title in rights.storing:
                    receiver = Receiver(self._site, caller, self._on_received)
                    messages_of(assoc).receiver = receiver
                    stack.callback(lambda: receiver.close(cut_short=self._was_cut_short(assoc, receiver)))
                if destinations:
                    assoc.bind(evt.EVT_N_EVENT_REPORT, answer_report, [self._site, destinations])

        def fail_closed(event: evt.Event) -> None:
            # pynetdicom carries on after a fault in this handler.
            try:
                on_requested(event)
            except Exception:
                assoc.abort()

        with ExitStack() as stack:
            stack.enter_context(self._opened(connection))
            assoc = transport.accept(self._entity, connection, fail_closed)
            transport.run(assoc)
            messages_of(assoc).discard_unfinished()
            if transport.had_unreadable_request(assoc):
                self._note_rejection(
                    address, "Its association request is malformed, or has a blank AE title."
                )

    def _was_cut_short(self, assoc: Association, receiver: Receiver) -> bool:
        """Not if the sender fell silent between images: the idle limit has then given it time for more."""
        fell_silent = time.monotonic() - receiver.last_request_at > 0.9 * self._settings.idle_seconds
        return not assoc.is_released and (assoc.dimse.message is not None or not fell_silent)

    @contextmanager
    def _opened(self, connection: socket.socket) -> Iterator[None]:
        with self._changed:
            self._open.add(connection)
        try:
            yield
        finally:
            with self._changed:
                self._open.remove(connection)
                self._changed.notify_all()

    def _reject(self, assoc: Association, caller: str, codes: tuple[int, int, int], reason: str) -> None:
        try:
            self._note_rejection(caller, reason)
        finally:
            assoc.acse.send_reject(*codes)
            assoc.kill()

    def _note_rejection(self, caller: str, reason: str) -> None:
        """Once a minute for each caller, and for few of them, so that strangers cannot fill the disk."""
        minute = int(time.monotonic() // 60)
        with self._changed:
            if self._rejected[0] != minute:
                self._rejected = (minute, set())
            noted = self._rejected[1]
            if caller + reason in noted or len(noted) >= _REJECTIONS_A_MINUTE:
                return
            noted.add(caller + reason)
        with self._site.database.writing() as session:
            audit.record(session, "rejected", f"Rejected {caller}. {reason}", actor=caller)


def _title(field: str) -> str:
    """A field that is padded with NUL ends at the first."""
    return printable(field.partition("\0")[0].strip())

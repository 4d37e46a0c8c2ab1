"""pynetdicom's transport, bounded in memory and made to wait where it polls.

This is the only module that touches pynetdicom's private attributes.
"""

import errno
import queue
import select
import socket
import ssl
import time
from collections.abc import Callable
from io import BytesIO
from typing import Any

from pydicom.uid import UID
from pynetdicom import AE, Association, _config, evt
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RQ, DIMSEMessage
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.pdu_primitives import P_DATA
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.transport import AddressInformation, AssociationSocket

from node.site import MEGABYTE, Site
from node.spool.instance import Instance

PDU_BYTES = MEGABYTE
_MESSAGE_BYTES = 4 * MEGABYTE
_WAIT_SECONDS = 0.004

# The standard handlers format every PDU for a log that we switch off.
_config.LOG_HANDLER_LEVEL = "none"


class Link(AssociationSocket):
    """Reads a PDU in one piece, and refuses one that is far longer than agreed."""

    patience_seconds = 0.0

    def recv(self, nr_bytes: int) -> bytearray:
        if nr_bytes > 4 * PDU_BYTES or self.socket is None:
            raise OSError(errno.EMSGSIZE, "The PDU is too long")
        buffer = bytearray(nr_bytes)
        view, filled = memoryview(buffer), 0
        while filled < nr_bytes and (size := self.socket.recv_into(view[filled:])):
            filled += size
        acknowledge_at_once(self.socket)
        return buffer if filled == nr_bytes else buffer[:filled]

    @property
    def ready(self) -> bool:
        if self.socket is None or not self._is_connected:
            return False
        if isinstance(self.socket, ssl.SSLSocket) and self.socket.pending():
            return True
        patience = self.patience_seconds if self.event_queue.empty() else 0
        try:
            poll = select.poll()
            poll.register(self.socket, select.POLLIN)
            return bool(poll.poll(patience * 1000))
        except (OSError, ValueError):
            self.event_queue.put("Evt17")
            return False


def acknowledge_at_once(connection: socket.socket) -> None:
    """A sender that leaves Nagle's algorithm on would otherwise stall for 40 ms on every image."""
    if hasattr(socket, "TCP_QUICKACK"):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


class Entity(AE):
    """An application entity whose own calls go over a Link."""

    def _create_socket(self, assoc: Association, address: AddressInformation, tls_args: Any) -> Link:
        # A peer that never answers must not keep the process from ending.
        assoc.dul.daemon = True
        assoc.dimse = _Messages(assoc)
        link = Link(assoc, address=address)
        link.tls_args = tls_args
        return link


class _Messages(DIMSEServiceProvider):
    def get_msg(self, block: bool = False) -> Any:
        """Only the association's own thread asks without blocking, in a loop."""
        if block:
            return super().get_msg(block)
        if self.assoc.is_requestor:
            # On a busy machine it could take an answer from under the thread that waits for it.
            return None, None
        try:
            return self.msg_queue.get(timeout=_WAIT_SECONDS)
        except queue.Empty:
            return None, None


class _StreamedMessages(_Messages):
    """Streams each C-STORE to disk and answers it on the thread that read it, which saves two hand-overs."""

    def __init__(self, assoc: Association, site: Site) -> None:
        super().__init__(assoc)
        self._site = site

    def receive_primitive(self, primitive: P_DATA) -> None:
        for value in primitive.presentation_data_value_list:
            piece = P_DATA()
            piece.presentation_data_value_list.append(value)
            try:
                self._receive(piece)
            except Exception:
                self.dul.event_queue.put("Evt19")
                return

    def _receive(self, piece: P_DATA) -> None:
        message = self.message = self.message or DIMSEMessage()
        if not isinstance(message, C_STORE_RQ):
            if message.encoded_command_set.tell() + _position(message.data_set) > _MESSAGE_BYTES:
                raise ValueError("The message is too long.")
            super().receive_primitive(piece)
            if self.message is not None and isinstance(message, C_STORE_RQ):
                message.data_set = self._instance_for(message)
        elif piece.presentation_data_value_list[0][1][0] & 1:
            raise ValueError("A command came in the middle of a data set.")
        elif message.decode_msg(piece):
            self.message = None
            request = message.message_to_primitive()
            assert isinstance(request, C_STORE)
            # The first image can overtake the thread that has just accepted the association.
            while not (self.assoc.is_established or self.assoc.is_aborted or self.assoc._kill):
                time.sleep(_WAIT_SECONDS)
            StorageServiceClass(self.assoc).SCP(request, self.assoc._accepted_cx[message.context_id or 0])

    def _instance_for(self, message: DIMSEMessage) -> Instance:
        syntax = self.assoc._accepted_cx[message.context_id or 0].transfer_syntax[0]
        command = message.command_set
        return Instance(self._site, UID(command.AffectedSOPClassUID), command.AffectedSOPInstanceUID, syntax)


def _position(stream: BytesIO | None) -> int:
    return stream.tell() if stream else 0


def stream_instances(assoc: Association, site: Site) -> None:
    """From here on, the data set of each C-STORE request is an Instance."""
    assoc.dimse = _StreamedMessages(assoc, site)


def discard_unfinished(assoc: Association) -> None:
    """Delete the instance that an association broke off in."""
    message = assoc.dimse.message
    if message and isinstance(message.data_set, Instance):
        message.data_set.discard()


def accept(
    entity: AE, connection: socket.socket, site: Site, on_requested: Callable[[evt.Event], None]
) -> Association:
    """An association on an accepted connection, for `run` to serve."""
    assoc = Association(entity, "acceptor")
    link = Link(assoc, client_socket=connection)
    link.patience_seconds = _WAIT_SECONDS
    assoc.set_socket(link)
    assoc.dul._run_loop_delay = 0.00005
    assoc.dul.daemon = True
    assoc.acceptor.ae_title = entity.ae_title
    assoc.acceptor.maximum_length = PDU_BYTES
    assoc.acceptor.implementation_version_name = entity.implementation_version_name
    assoc.acceptor.address_info = AddressInformation.from_tuple(connection.getsockname())
    assoc.requestor.address_info = AddressInformation.from_tuple(connection.getpeername())
    stream_instances(assoc, site)
    assoc.bind(evt.EVT_REQUESTED, on_requested)
    return assoc


def run(assoc: Association) -> None:
    """Serve an accepted association until both of its threads have ended."""
    assoc.start()
    assoc._dul_ready.wait()
    assoc.dul.join()
    # If no request ever came, its other thread is still waiting for one.
    assoc.dul.to_user_queue.put(None)  # type: ignore[arg-type]
    assoc.join()

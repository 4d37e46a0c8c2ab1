"""pynetdicom's socket, bounded in memory and made to wait where it polls."""

import errno
import select
import socket
import ssl
import struct
import sys
import time
from collections.abc import Iterable

from pynetdicom.pdu_primitives import P_DATA
from pynetdicom.transport import AssociationSocket

from node.site import MEGABYTE

PDU_BYTES = MEGABYTE
WAIT_SECONDS = 0.004
# A Python that was built for old systems, as conda-forge's is, lacks the name.
_TCP_NOTSENT_LOWAT = 0x201 if sys.platform == "darwin" else 25
# The system would otherwise queue megabytes, and on a slow link the time in which they drain would pass for
# the peer's silence.
SENDING_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, 2**16),
]
_PIECE_BYTES = 2**16
_P_DATA_TF = 4
_EMPTY_PDU = struct.pack(">BxI", _P_DATA_TF, 0)


class Link(AssociationSocket):
    """Reads a PDU in one piece, and refuses one that is far longer than agreed.

    `active_at` is the monotonic time at which bytes last moved.
    """

    patience_seconds = 0.0
    active_at = 0.0
    first_pdu_type: int | None = None
    _many: Iterable[P_DATA] = ()

    def send_many(self, primitives: Iterable[P_DATA]) -> None:
        """Only an empty primitive goes through the state machine, and these are written in its place.

        A PACS takes 16 kB at a time, so a segmentation is thousands of them.
        """
        self._many = primitives
        self.assoc.dul.send_pdu(P_DATA())

    def send(self, bytestream: bytes) -> None:
        if bytestream != _EMPTY_PDU or self.socket is None:
            return super().send(bytestream)
        primitives, self._many, batch = self._many, (), bytearray()
        try:
            for primitive in primitives:
                [(context_id, fragment)] = primitive.presentation_data_value_list
                batch += struct.pack(">BxIIB", _P_DATA_TF, len(fragment) + 5, len(fragment) + 1, context_id)
                batch += fragment
                if len(batch) > PDU_BYTES // 4:
                    self._write(self.socket, batch)
                    batch = bytearray()
            self._write(self.socket, batch)
        except OSError:
            self.event_queue.put("Evt17")

    def _write(self, connection: socket.socket, data: bytearray) -> None:
        """Unlike in `sendall`, the socket's time limit applies to each piece, not to the whole."""
        view = memoryview(data)
        while view:
            view = view[connection.send(view[:_PIECE_BYTES]) :]
            self.active_at = time.monotonic()

    def recv(self, nr_bytes: int) -> bytearray:
        if nr_bytes > 4 * PDU_BYTES or self.socket is None:
            raise OSError(errno.EMSGSIZE, "The PDU is too long")
        buffer = bytearray(nr_bytes)
        view, filled = memoryview(buffer), 0
        while filled < nr_bytes and (size := self.socket.recv_into(view[filled:])):
            filled += size
            self.active_at = time.monotonic()
        acknowledge_at_once(self.socket)
        if self.first_pdu_type is None and filled:
            self.first_pdu_type = buffer[0]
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

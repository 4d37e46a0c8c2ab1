"""pynetdicom's messages, with short cuts for C-STORE, where it spends more time than the disk or the wire."""

import queue
import struct
import time
from contextlib import suppress
from typing import Any

from pynetdicom import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RQ, DIMSEMessage
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.pdu_primitives import P_DATA

from node.network.link import WAIT_SECONDS, Link
from node.site import MEGABYTE
from node.spool.incoming import IncomingInstance, StoreRefusal
from node.spool.receiver import Receiver
from pipelines.dicom.tags import Tags

_MESSAGE_BYTES = 4 * MEGABYTE
_IS_COMMAND, _IS_LAST = 1, 2
_C_STORE_RESPONSE, _NO_DATA_SET = 0x8001, 0x0101


class Messages(DIMSEServiceProvider):
    """Streams each C-STORE request to `receiver`, and answers it on the thread that read it."""

    receiver: Receiver | None = None

    def get_msg(self, block: bool = False) -> Any:
        """Only the association's own thread asks without blocking, in a loop."""
        if block:
            return self._answer()
        if self.assoc.is_requestor:
            # It must take nothing: the message would be the answer that another thread is waiting for.
            return None, None
        try:
            return self.msg_queue.get(timeout=WAIT_SECONDS)
        except queue.Empty:
            return None, None

    def _answer(self) -> Any:
        """The next message, unless nothing moves in either direction for the whole time limit."""
        link, asked_at, limit = self.dul.socket, time.monotonic(), self.dimse_timeout
        assert isinstance(link, Link) and limit
        while (seconds := max(asked_at, link.active_at) + limit - time.monotonic()) > 0:
            with suppress(queue.Empty):
                return self.msg_queue.get(timeout=seconds)
        return None, None

    def send_msg(self, primitive: Any, context_id: int) -> None:
        if not isinstance(primitive, C_STORE) or primitive.MessageIDBeingRespondedTo is not None:
            return super().send_msg(primitive, context_id)
        message, link = C_STORE_RQ(), self.dul.socket
        message.primitive_to_message(primitive)
        assert isinstance(link, Link)
        link.send_many(message.encode_msg(context_id, self.maximum_pdu_size))

    def receive_primitive(self, primitive: P_DATA) -> None:
        for context_id, fragment in primitive.presentation_data_value_list:
            try:
                self._receive(context_id, fragment)
            except Exception:
                self.dul.event_queue.put("Evt19")
                return

    def discard_unfinished(self) -> None:
        """Delete the instance that the association broke off in."""
        if self.message and isinstance(self.message.data_set, IncomingInstance):
            self.message.data_set.discard()

    def _receive(self, context_id: int, fragment: bytes) -> None:
        message = self.message = self.message or DIMSEMessage()
        if not isinstance(instance := message.data_set, IncomingInstance):
            if message.encoded_command_set.tell() + (instance.tell() if instance else 0) > _MESSAGE_BYTES:
                raise ValueError("The message is too long.")
            super().receive_primitive(_primitive(context_id, fragment))
            if self.message is not None and isinstance(message, C_STORE_RQ):
                message.data_set = self._instance_for(message)
        elif fragment[0] & _IS_COMMAND:
            raise ValueError("A command came in the middle of a data set.")
        else:
            instance.write(memoryview(fragment)[1:])
            if fragment[0] & _IS_LAST:
                self.message = None
                self._store(instance, message)

    def _instance_for(self, message: DIMSEMessage) -> IncomingInstance:
        if not self.receiver:
            raise ValueError("This peer may not store.")
        syntax = self.assoc._accepted_cx[message.context_id or 0].transfer_syntax[0]
        command = Tags(message.command_set)
        return self.receiver.expect(
            command.text("AffectedSOPClassUID"), command.text("AffectedSOPInstanceUID"), syntax
        )

    def _store(self, instance: IncomingInstance, request: DIMSEMessage) -> None:
        assert self.receiver
        refusal = None
        try:
            self.receiver.store(instance)
        except StoreRefusal as error:
            refusal = error
        # The first image can overtake the thread that has just accepted the association.
        while not (self.assoc.is_established or self.assoc.is_aborted or self.assoc._kill):
            time.sleep(WAIT_SECONDS)
        response = _response(instance, request.command_set.MessageID, refusal)
        pieces = list(DIMSEMessage._generate_pdv_fragments(response, self.maximum_pdu_size))
        for number, piece in enumerate(pieces, 1):
            flags = _IS_COMMAND | _IS_LAST * (number == len(pieces))
            self.dul.send_pdu(_primitive(request.context_id or 0, bytes([flags]) + piece))


def _response(instance: IncomingInstance, message_id: int, refusal: StoreRefusal | None) -> bytes:
    """The command set of a C-STORE response, PS3.7 table 9.3-2."""
    elements = [
        _element(0x0002, instance.sop_class, b"\0"),
        _element(0x0100, _C_STORE_RESPONSE),
        _element(0x0120, message_id),
        _element(0x0800, _NO_DATA_SET),
        _element(0x0900, refusal.status if refusal else 0),
        _element(0x0902, refusal.reason[:64]) if refusal else b"",
        _element(0x1000, instance.sop_instance, b"\0"),
    ]
    return struct.pack("<HHII", 0, 0, 4, sum(map(len, elements))) + b"".join(elements)


def _element(number: int, value: str | int, padding: bytes = b" ") -> bytes:
    data = value.encode("ascii", "replace") if isinstance(value, str) else value.to_bytes(2, "little")
    data += padding * (len(data) % 2)
    return struct.pack("<HHI", 0, number, len(data)) + data


def _primitive(context_id: int, fragment: bytes) -> P_DATA:
    primitive = P_DATA()
    primitive.presentation_data_value_list.append((context_id, fragment))
    return primitive


def messages_of(assoc: Association) -> Messages:
    assert isinstance(assoc.dimse, Messages)
    return assoc.dimse

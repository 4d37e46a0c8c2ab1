"""Associations over our own link and messages.

This module, `link` and `messages` are the only ones that touch pynetdicom's private attributes.
"""

import socket
from collections.abc import Callable
from typing import Any

from pynetdicom import AE, Association, _config, evt
from pynetdicom.transport import AddressInformation

from node.network.link import PDU_BYTES, WAIT_SECONDS, Link
from node.network.messages import Messages

# The standard handlers format every PDU for a log that we switch off.
_config.LOG_HANDLER_LEVEL = "none"
# A file that is sent by its path is not decoded first.
_config.STORE_SEND_CHUNKED_DATASET = True
# Some systems pad their AE title or version name with NUL, for which pynetdicom would abort the association.
_config.VALIDATORS["AE"] = lambda value: (True, "")
_config.CODECS = ("ascii", "latin-1")


class Entity(AE):
    """An application entity whose own calls go over a Link."""

    def _create_socket(self, assoc: Association, address: AddressInformation, tls_args: Any) -> Link:
        # A peer that never answers must not keep the process from ending.
        assoc.dul.daemon = True
        assoc.dimse = Messages(assoc)
        link = Link(assoc, address=address)
        link.tls_args = tls_args
        return link


def accept(entity: AE, connection: socket.socket, on_requested: Callable[[evt.Event], None]) -> Association:
    """An association on an accepted connection, for `run` to serve."""
    assoc = Association(entity, "acceptor")
    link = Link(assoc, client_socket=connection)
    link.patience_seconds = WAIT_SECONDS
    assoc.set_socket(link)
    assoc.dul._run_loop_delay = 0.00005
    assoc.dul.daemon = True
    assoc.acceptor.ae_title = entity.ae_title
    assoc.acceptor.maximum_length = PDU_BYTES
    assoc.acceptor.implementation_version_name = entity.implementation_version_name
    assoc.acceptor.address_info = AddressInformation.from_tuple(connection.getsockname())
    assoc.requestor.address_info = AddressInformation.from_tuple(connection.getpeername())
    assoc.dimse = Messages(assoc)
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


def had_unreadable_request(assoc: Association) -> bool:
    """Whether the caller began an A-ASSOCIATE-RQ that could not be decoded. A port probe does not."""
    link = assoc.dul.socket
    return isinstance(link, Link) and link.first_pdu_type == 1 and assoc.requestor.primitive is None

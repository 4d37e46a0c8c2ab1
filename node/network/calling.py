"""Associations that the node opens."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pynetdicom import Association, build_context, evt
from pynetdicom.presentation import PresentationContext

from node.network import tls
from node.network.contexts import UNCOMPRESSED, VERIFICATION
from node.network.link import PDU_BYTES, SENDING_OPTIONS
from node.network.transport import Entity
from node.settings import Peer
from pipelines import __version__
from pipelines.errors import InputError

# These would log the names and IDs in queries and in faulty attributes.
for _library in ("pynetdicom", "pydicom"):
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)


IMPLEMENTATION_CLASS_UID = "2.25.42902193218137458552252857108316911725"


def application_entity(ae_title: str, timeout_seconds: float) -> Entity:
    entity = Entity(ae_title)
    entity.implementation_class_uid = IMPLEMENTATION_CLASS_UID
    entity.implementation_version_name = f"SHOULDER_{__version__}"[:16]
    entity.connection_timeout = entity.acse_timeout = timeout_seconds
    entity.dimse_timeout = entity.network_timeout = timeout_seconds
    return entity


@contextmanager
def associate(
    ae_title: str, peer: Peer, contexts: Sequence[PresentationContext], **options: Any
) -> Iterator[Association]:
    """Call a peer. If it answers but refuses every context, the association is not established."""
    entity = application_entity(ae_title, peer.timeout_seconds)
    connected = []

    def on_connected(event: evt.Event) -> None:
        connection = event.assoc.dul.socket.socket  # type: ignore[union-attr]
        assert connection
        for option in SENDING_OPTIONS:
            connection.setsockopt(*option)
        connection.settimeout(peer.timeout_seconds)
        connected.append(True)

    try:
        assoc = entity.associate(
            peer.host,
            peer.port,
            list(contexts),
            peer.ae_title,
            max_pdu=PDU_BYTES,
            tls_args=(tls.client_context(peer.tls), peer.host) if peer.tls else None,
            evt_handlers=[(evt.EVT_CONN_OPEN, on_connected), *options.pop("evt_handlers", ())],
            **options,
        )
    except OSError as error:
        raise InputError(f"{peer.host} cannot be reached: {error.strerror}.") from error
    if not assoc.is_established and not assoc.rejected_contexts:
        raise InputError(_why_not(assoc, peer, connected=bool(connected)))
    try:
        yield assoc
    finally:
        assoc.release()


def _why_not(assoc: Association, peer: Peer, *, connected: bool) -> str:
    if assoc.is_rejected and assoc.acceptor.primitive:
        reason = assoc.acceptor.primitive.reason_str
        return f"{peer.address} rejected {assoc.requestor.ae_title}: {reason}."
    if not connected:
        also = ", and that its certificate is trusted and names this host" if peer.tls else ""
        return f"No connection to {peer.address}. Check that it runs at that host and port{also}."
    also = "trusts our certificate" if peer.tls else "does not expect TLS"
    return f"{peer.address} did not answer. Check that it is a DICOM port and {also}."


def echo(ae_title: str, peer: Peer) -> None:
    with associate(ae_title, peer, [build_context(VERIFICATION, UNCOMPRESSED)]) as assoc:
        if assoc.is_established and assoc.send_c_echo().get("Status") != 0:
            raise InputError(f"{peer.address} accepted the association, but did not answer the echo.")

"""Trying everything that a node needs, without disturbing one that is running."""

import ipaddress
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from pynetdicom import build_context

from node.admin.status import Trouble, status_of
from node.delivery import dicomweb, folder
from node.network import tls
from node.network.calling import associate, echo
from node.network.contexts import COMMITMENT, FIND, GET, MOVE, UNCOMPRESSED
from node.network.ports import Port
from node.settings import (
    Caller,
    Destination,
    FolderDestination,
    MeasurementSettings,
    Peer,
    Settings,
    SourceSettings,
    WebDestination,
)
from node.site import Site
from node.storage.folder import DataFolder
from node.text import counted
from pipelines.errors import InputError
from pipelines.networks.device_request import using_device
from sr_templates.kinds import FALLBACK_REPORT_CLASS, SOP_CLASSES, ResultKind


@dataclass(frozen=True)
class Check:
    subject: str
    passed: bool
    words: str


def run_checks(settings: Settings) -> Iterator[Check]:
    yield from check_connections(settings)
    yield _check("Models", partial(_models, settings.measurement))


def check_connections(settings: Settings) -> Iterator[Check]:
    yield _check("Data folder", partial(_data_folder, settings))
    yield _check("Listener", partial(_listener, settings))
    for caller in settings.callers:
        yield _check(f"Caller {caller.ae_title}", partial(_caller, settings, caller))
    troubles = _troubles(settings)
    for name in settings.named_destinations:
        yield check_destination(settings, name, troubles.get(name))
    if settings.source:
        yield _check("Source", partial(_source, settings.listener.ae_title, settings.source))


def check_destination(settings: Settings, name: str, trouble: Trouble | None = None) -> Check:
    """The test sends no result, so only the `trouble` with real ones shows that they are refused."""
    destination = settings.named_destinations[name]
    check = _check(f"Destination {name}", partial(_destination, settings.listener.ae_title, destination))
    if check.passed and trouble and trouble.is_reachable:
        lacks = f"{destination.address} answers, but has not taken {counted(trouble.results, 'result')}."
        return Check(check.subject, False, f"{lacks} {trouble.fault} {trouble.next_step}")
    return check


def _troubles(settings: Settings) -> dict[str, Trouble | None]:
    try:
        site = Site.open(settings)
    except InputError:
        # The check of the data folder says why.
        return {}
    with closing(site.database):
        return status_of(site).troubles


def _check(subject: str, attempt: Callable[[], str]) -> Check:
    try:
        return Check(subject, True, attempt())
    except InputError as error:
        return Check(subject, False, str(error))


def _models(settings: MeasurementSettings) -> str:
    from node.work.known_study import check_verdicts, measure_known_study
    from pipelines.models import Models

    with using_device(settings.device) as request:
        models = Models.load(settings.models_dir)
    try:
        check_verdicts(models)
        seconds = measure_known_study(models, with_results=True)
    except InputError as error:
        if not settings.models_dir:
            raise InputError(f"{error} Install the node again.") from error
        if not settings.accept_models:
            raise InputError(f"{error} Check the models in measurement.models_dir.") from error
        return f"{error} The node uses these models all the same, because of measurement.accept_models."
    return f"A known CT and radiograph came out right, in {seconds:.1f} seconds on {request.description}."


def _data_folder(settings: Settings) -> str:
    site = Site.create(settings)
    site.database.close()
    free = f"{settings.data_dir} has {site.folder.free_bytes() / 2**30:.1f} GB free"
    if not site.has_room():
        raise InputError(f"{free}, less than limits.free_disk_mb, so images are refused. Make room.")
    return f"{free}."


def _listener(settings: Settings) -> str:
    listener = settings.listener
    if listener.tls:
        tls.server_context(listener.tls)
    if DataFolder(settings.data_dir).is_served():
        return "The node is running."
    for each in (listener, settings.monitoring, settings.console):
        if each:
            Port(each.host, each.port).server_close()
    return f"Port {listener.port} on {listener.host} is free."


def _caller(settings: Settings, caller: Caller) -> str:
    address = _address(caller.host.partition("/")[0])
    if _address(settings.listener.host).is_loopback and not address.is_loopback:
        raise InputError(f"{caller.host} cannot reach {settings.listener.host}. Change listener.host.")
    if address.is_unspecified and "/" not in caller.host:
        raise InputError(f"No call comes from {caller.host}. Give the caller's own address or network.")
    return f"May send from {caller.host}."


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        return ipaddress.ip_address(socket.getaddrinfo(host, None)[0][4][0])
    except OSError as error:
        raise InputError(f"The name {host} cannot be looked up: {error.strerror}.") from error


def _destination(ae_title: str, destination: Destination) -> str:
    if isinstance(destination, FolderDestination):
        folder.probe(destination)
        return f"{destination.address} can be written."
    if isinstance(destination, WebDestination):
        dicomweb.probe(destination)
        return f"{destination.address} answers."
    accepted = _accepted(ae_title, destination, [*SOP_CLASSES.values(), FALLBACK_REPORT_CLASS, COMMITMENT])
    if FALLBACK_REPORT_CLASS in accepted:
        accepted.add(SOP_CLASSES[ResultKind.REPORT])
    if refused := sorted(kind for kind in destination.kinds if SOP_CLASSES[kind] not in accepted):
        raise InputError(
            f"It does not accept {', '.join(refused)}. Allow that there, or leave it out of kinds."
        )
    if destination.storage_commitment and COMMITMENT not in accepted:
        raise InputError("It does not offer storage commitment. Allow that there, or switch it off here.")
    return f"{destination.address} answers, and accepts every kind of result that it is to get."


def _source(ae_title: str, source: SourceSettings) -> str:
    needed = {FIND, GET if source.retrieve == "get" else MOVE}
    if lacking := needed - _accepted(ae_title, source, list(needed)):
        raise InputError(
            f"{source.address} does not offer {' or '.join(sorted(uid.name for uid in lacking))}."
        )
    return f"{source.address} answers, and offers query and retrieve."


def _accepted(ae_title: str, peer: Peer, sop_classes: Sequence[str]) -> set[str]:
    echo(ae_title, peer)
    with associate(ae_title, peer, [build_context(uid, UNCOMPRESSED) for uid in sop_classes]) as assoc:
        return {str(context.abstract_syntax) for context in assoc.accepted_contexts}

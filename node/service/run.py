"""The running node."""

import logging
import signal
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from sqlalchemy.exc import OperationalError

from node.network import tls
from node.network.listener import Listener
from node.records import audit
from node.service.chores import Chores
from node.service.dispatcher import Dispatcher
from node.settings import Settings
from node.site import Site
from node.storage.folder import DataFolder
from node.work.asking import answering
from node.work.job import AnalyzerLoader, load_analyzer
from node.work.worker import Worker
from pipelines import __version__
from pipelines.errors import InputError
from pipelines.networks.retired import pass_over_retired

_LEAST_SECONDS = 1.0


def serve(settings: Settings, load: AnalyzerLoader = load_analyzer) -> None:
    """Run a node until SIGTERM or SIGINT. A second signal ends it at once, which loses nothing either."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("node").setLevel(logging.INFO)
    # pydicom's warnings quote attribute values.
    warnings.simplefilter("ignore")
    signals: list[int] = []

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        signals.append(number)

    with running(settings, load):
        signal.signal(signal.SIGTERM, on_signal)
        signal.signal(signal.SIGINT, on_signal)
        # A signal that the system hands to another thread would not end a wait without a time limit.
        while not signals:
            time.sleep(0.2)


@contextmanager
def running(settings: Settings, load: AnalyzerLoader = load_analyzer) -> Iterator[Site]:
    """A node that listens when the block begins, and drains when it ends."""
    for peer in (settings.listener, *settings.destinations):
        if files := getattr(peer, "tls", None):
            tls.client_context(files)
    folder = DataFolder(settings.data_dir)
    folder.create()
    with folder.locked(), ExitStack() as stack:
        folder.recover()
        site = Site.open(settings)
        stack.callback(site.database.close)
        # The worker loads the models, but writes no log.
        pass_over_retired(settings.measurement.models_dir)
        worker = Worker(settings.measurement, load)
        stack.callback(worker.stop)
        worker.start()
        try:
            chores = Chores(site)
            dispatcher = Dispatcher(site, worker, chores.deliver_now, chores.restart_timers)
            dispatcher.recover()
            listener = Listener(site, dispatcher.wake)
            stack.callback(listener.server_close)
            stack.enter_context(answering(folder, worker.ask))
            _open_other_ports(stack, site, listener, dispatcher, worker)
            _record_start(site, worker.device)
            worker.on_new_device = lambda: _record_new_device(site, worker.device)
        except OperationalError as error:
            raise InputError(f"The database in {folder.root} cannot be written: {error.orig}.") from error
        chores.start()
        dispatcher.start()
        listener.start()
        try:
            yield site
        finally:
            deadline = time.monotonic() + settings.listener.drain_seconds
            for drain in (listener.drain, dispatcher.drain, chores.drain):
                drain(max(_LEAST_SECONDS, deadline - time.monotonic()))
            with suppress(OperationalError), site.database.writing() as session:
                audit.record(session, "stopped", "The node stopped.")


def _open_other_ports(
    stack: ExitStack, site: Site, listener: Listener, dispatcher: Dispatcher, worker: Worker
) -> None:
    """Each opens only if the settings ask for it."""
    if site.settings.monitoring:
        from node.service.monitoring import monitoring

        stack.enter_context(monitoring(site, listener, dispatcher))
    if site.settings.console:
        from node.console.server import console

        stack.enter_context(console(site, lambda: dispatcher.fault, worker.ask))


def _record_start(site: Site, device: str | None) -> None:
    settings = site.settings
    listener = settings.listener
    detail = {
        "callers": [f"{caller.ae_title}@{caller.host}" for caller in settings.callers],
        "destinations": {name: each.address for name, each in settings.named_destinations.items()},
        "measurement": settings.measurement.model_dump(mode="json", exclude_none=True),
        "device": device,
    }
    summary = (
        f"shoulder-node {__version__} is listening as {listener.ae_title} on {listener.host}:{listener.port}."
    )
    summary += f" It measures on {device}." if device else ""
    with site.database.writing() as session:
        audit.record(session, "started", summary, detail=detail)


def _record_new_device(site: Site, device: str | None) -> None:
    with site.database.writing() as session:
        audit.record(
            session, "device_changed", f"The node now measures on {device}.", detail={"device": device}
        )

"""/health and /metrics. They hold counts, and nothing about a patient."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager

from flask import Flask, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from node.admin.status import faults, status_of
from node.console.server import serving
from node.network.listener import Listener
from node.service.dispatcher import Dispatcher
from node.site import Site


class _Node(Collector):
    def __init__(self, site: Site, listener: Listener, dispatcher: Dispatcher) -> None:
        self._site = site
        self._listener = listener
        self._dispatcher = dispatcher

    def faults(self) -> list[str]:
        """Anyone who reaches the port can read these, and the dispatcher's own words may name files."""
        held_up = ["Measuring is held up. The node’s log says why."] if self._dispatcher.fault else []
        return faults(self._site) + held_up

    def collect(self) -> Iterator[Metric]:
        status = status_of(self._site)
        studies = GaugeMetricFamily("shoulder_studies", "Studies in each state.", labels=["state"])
        for state, number in status.studies.items():
            studies.add_metric([state], number)
        deliveries = GaugeMetricFamily(
            "shoulder_deliveries", "Results in each state of delivery.", labels=["destination", "state"]
        )
        for destination in status.destinations:
            for state, number in destination.deliveries.items():
                deliveries.add_metric([destination.name, state], number)
        yield from (studies, deliveries)
        for name, meaning, value in (
            ("healthy", "1 if /health answers 200.", not self.faults()),
            ("associations", "Open incoming associations.", self._listener.associations),
            ("held_studies", "Studies whose results wait for a reader.", status.held),
            ("longest_hold_seconds", "How long the oldest of them has waited.", status.longest_hold_seconds),
            ("disk_free_bytes", "Free space for the data folder.", status.free_bytes),
            ("longest_wait_seconds", "The wait of the oldest unfinished study.", status.longest_wait_seconds),
            ("concerns", "Matters for the administrator, which `status` lists.", len(status.concerns)),
        ):
            yield GaugeMetricFamily(f"shoulder_{name}", meaning, value=float(value))


def monitoring(site: Site, listener: Listener, dispatcher: Dispatcher) -> AbstractContextManager[int]:
    node = _Node(site, listener, dispatcher)
    registry = CollectorRegistry()
    registry.register(node)
    ProcessCollector(registry=registry)
    app = Flask(__name__, static_folder=None)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    def health() -> Response:
        found = node.faults()
        body = json.dumps({"healthy": not found, "faults": found})
        return Response(body, 503 if found else 200, mimetype="application/json")

    assert site.settings.monitoring
    return serving(app, site.settings.monitoring.host, site.settings.monitoring.port)

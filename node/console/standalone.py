"""The review pages without a node, for `shoulder-node review`."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from flask import abort, g, redirect, request, url_for
from werkzeug import Response

from node.batch.folder import thresholds
from node.console.app import bare_app
from node.console.review.folder import FolderExams
from node.console.review.pages import review
from node.console.server import serving
from node.settings import MeasurementSettings
from node.work.job import load_analyzer
from node.work.worker import Worker


@contextmanager
def reviewing(
    folder: Path, reader: str, blind: bool, port: int, settings: MeasurementSettings
) -> Iterator[str]:
    """Serve the pages on loopback, and yield their address. Its key keeps the machine's other users out."""
    worker = Worker(settings.model_copy(update=thresholds(folder)), load_analyzer)
    exams, app = FolderExams(folder, reader, blind, worker.ask), bare_app()
    key, cookie = secrets.token_urlsafe(), f"shoulder-review-{secrets.token_hex(4)}"
    app.register_blueprint(review)

    @app.before_request
    def admit() -> Response | None:
        given = request.args.get("key") or request.cookies.get(cookie, "")
        if request.endpoint != "static" and not secrets.compare_digest(given.encode(), key.encode()):
            abort(403, "Open the whole address that shoulder-node review printed.")
        g.exams = exams
        if request.path != "/":
            return None
        response = redirect(url_for("review.worklist"), 303)
        response.set_cookie(cookie, key, httponly=True, samesite="Lax")
        return response

    if exams.has_ct:
        threading.Thread(target=worker.prepare, daemon=True).start()
    try:
        with closing(exams), serving(app, "127.0.0.1", port) as bound:
            yield f"http://127.0.0.1:{bound}/?key={key}"
    finally:
        worker.dismiss()

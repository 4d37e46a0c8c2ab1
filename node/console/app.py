"""The console as a WSGI application."""

import logging
from collections.abc import Callable

from flask import Flask, g, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Conflict, HTTPException, InternalServerError, PreconditionFailed

from node.admin import deliveries, details
from node.console.guard import from_script, protect, require_login
from node.console.pages import pages
from node.console.review.pages import review
from node.review.exam import OvertakenError
from node.review.questions import Ask
from node.settings import Console
from node.site import Site
from node.text import age, cause, counted, local_time, person_name
from node.work.asking import asking
from pipelines import __version__
from pipelines.errors import InputError

_LARGEST_FORM_BYTES = 8192

log = logging.getLogger(__name__)


def bare_app(*, encrypted: bool = False) -> Flask:
    """The console's templates, headers and error pages, without its pages or its login."""
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_FORM_BYTES
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters |= {
        "time": local_time,
        "words": details.words,
        "name": person_name,
        "age": age,
        "counted": counted,
    }
    app.jinja_env.globals |= {"details": details, "deliveries": deliveries, "version": __version__}
    app.register_error_handler(Exception, _error_page)
    protect(app, encrypted=encrypted)
    return app


def create_app(
    site: Site, settings: Console, held_up: Callable[[], str | None], ask: Ask | None = None
) -> Flask:
    app = bare_app(encrypted=settings.certificate is not None)
    app.jinja_env.globals |= {"site": site, "meanings": deliveries.MEANINGS}

    require_login(app, site, settings)

    @app.before_request
    def share() -> None:
        g.site, g.held_up = site, held_up
        if request.blueprint == review.name:
            from node.lifecycle.exams import NodeExams  # It loads the pipelines' libraries.

            g.exams = NodeExams(site, g.login.name, g.login.actor, ask or asking(site))

    app.register_blueprint(pages)
    app.register_blueprint(review)
    return app


def _error_page(error: Exception) -> ResponseReturnValue:
    # The login page is in no blueprint, so a stranger is told nothing about the node.
    if isinstance(error, InputError) and request.blueprint:
        error = (PreconditionFailed if isinstance(error, OvertakenError) else Conflict)(str(error))
    elif not isinstance(error, HTTPException):
        log.error("A console page failed: %s", cause(error))
        error = InternalServerError("The page could not be made. The node's log says why.")
    if from_script():
        return {"error": error.description}, error.code or 500
    return render_template("error.html", error=error), error.code or 500, error.get_headers()

"""The console as a WSGI application."""

import logging
from collections.abc import Callable

from flask import Flask, g, render_template
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, InternalServerError

from node.admin.text import cause, local_time
from node.console import details
from node.console.guard import guard
from node.console.pages import pages
from node.service.settings import Console
from node.service.site import Site
from pipelines import __version__
from sr_templates.wording import NOTICE

_LARGEST_FORM_BYTES = 8192

log = logging.getLogger(__name__)


def create_app(site: Site, settings: Console, held_up: Callable[[], str | None]) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_FORM_BYTES
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters |= {"time": local_time, "words": details.words}
    app.jinja_env.globals |= {"site": site, "details": details, "version": __version__, "notice": NOTICE}

    @app.before_request
    def share() -> None:
        g.site, g.held_up = site, held_up

    guard(app, site, settings)
    app.register_blueprint(pages)
    app.register_error_handler(Exception, _error_page)
    return app


def _error_page(error: Exception) -> ResponseReturnValue:
    if not isinstance(error, HTTPException):
        log.error("A console page failed: %s", cause(error))
        error = InternalServerError("The page could not be made. The node's log says why.")
    return render_template("error.html", error=error), error.code or 500, error.get_headers()

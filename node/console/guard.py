"""What stands before every page: the headers, the checks on forms, the login and the roles."""

import re
from hmac import compare_digest
from urllib.parse import parse_qsl, urlencode, urlsplit

from flask import Flask, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug import Response

from node.console import users
from node.console.logins import Logins
from node.console.roles import Role, open_to
from node.settings import Console, is_loopback
from node.site import Site

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; "
    "img-src 'self' blob: data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_OPEN_TO_ALL = ("static", "login")
# In the order of the menu. A user's home is the first that they may open.
_MENU = {
    "pages.overview": "Overview",
    "review.worklist": "Review",
    "pages.studies": "Studies",
    "pages.quality": "Quality",
    "pages.audit": "Audit log",
}


def protect(app: Flask, *, encrypted: bool = False) -> None:
    """Keep other sites' pages from reading, framing or posting to this one. It asks for no login."""

    @app.before_request
    def admit_own_pages() -> None:
        # Any other name is a proxy that forwards without encryption, or another site's DNS rebinding.
        if not encrypted and not is_loopback(urlsplit(request.host_url).hostname or ""):
            abort(400, "Without a certificate, the console answers only as localhost.")
        if _changes_something() and not _from_own_page():
            abort(403, "That form did not come from the console.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def require_login(app: Flask, site: Site, settings: Console) -> None:
    logins = Logins(site, 60 * settings.idle_minutes)
    encrypted = settings.certificate is not None
    # A browser shares cookies among the ports of a host.
    cookie = f"{'__Host-' if encrypted else ''}shoulder-node-{settings.port}"
    app.jinja_env.globals |= {"may_open": may_open, "menu": _menu}

    @app.before_request
    def admit() -> Response | None:
        if request.endpoint in _OPEN_TO_ALL:
            return None
        g.login = logins.find(request.cookies.get(cookie, ""))
        if not g.login:
            if from_script():
                abort(401, "Your login has ended. Log in again.")
            return redirect(url_for("login", next=_page_asked_for()), 303)
        if request.endpoint and not may_open(request.endpoint):
            if request.path == "/":
                return redirect(url_for(next(iter(_menu()))), 303)
            abort(403, f"That is for {' and '.join(f'{role}s' for role in _roles_for(request.endpoint))}.")
        if _changes_something():
            token = request.headers.get("X-Token") or request.form.get("token", "")
            if not compare_digest(token.encode(), g.login.form_token.encode()):
                abort(403, "That form is out of date. Open its page again.")
        return None

    @app.route("/login", methods=["GET", "POST"])
    def login() -> ResponseReturnValue:
        if request.method != "POST":
            return render_template("login.html", nobody=not users.load(site))
        token = logins.open(request.form["name"].strip(), request.form["password"], request.remote_addr or "")
        if not token:
            return render_template("login.html", failed=True), 403
        response = redirect(_own_page(request.args.get("next", "")), 303)
        response.set_cookie(cookie, token, secure=encrypted, httponly=True, samesite="Strict")
        return response

    @app.post("/logout")
    @open_to(*Role)
    def logout() -> Response:
        logins.close(request.cookies[cookie])
        response = redirect(url_for("login"), 303)
        response.delete_cookie(cookie, secure=encrypted)
        return response


def may_open(endpoint: str) -> bool:
    return endpoint in current_app.view_functions and bool(g.login.roles & _roles_for(endpoint))


def from_script() -> bool:
    """Whether `fetch` made the request, and so wants an error as JSON and no redirection."""
    return "X-Token" in request.headers or request.headers.get("Sec-Fetch-Dest") == "empty"


def _roles_for(endpoint: str) -> frozenset[Role]:
    blueprint = current_app.blueprints.get(endpoint.rpartition(".")[0])
    otherwise = getattr(blueprint, "roles", frozenset([Role.ADMINISTRATOR]))
    return getattr(current_app.view_functions[endpoint], "roles", otherwise)


def _menu() -> dict[str, str]:
    return {endpoint: label for endpoint, label in _MENU.items() if may_open(endpoint)}


def _page_asked_for() -> str | None:
    """Where to go after logging in. A search ends with its login, so its key is left out."""
    if request.method != "GET" or request.path == "/" or not request.endpoint:
        return None
    query = urlencode([pair for pair in request.args.items() if pair[0] != "search"])
    return f"{request.path}?{query}" if query else request.path


def _own_page(address: str) -> str:
    """The address if it is a page of ours, so that a link to the login cannot lead elsewhere."""
    path, _, query = address.partition("?")
    if not re.fullmatch(r"(/[\w.-]+)+/?", path, re.ASCII):
        return "/"
    return f"{path}?{urlencode(parse_qsl(query))}" if query else path


def _changes_something() -> bool:
    return request.method not in ("GET", "HEAD", "OPTIONS")


def _from_own_page() -> bool:
    """What the browser says. This covers the login form too, which can have no token yet."""
    if source := request.headers.get("Sec-Fetch-Site"):
        return source == "same-origin"
    return request.origin is None or request.origin.partition("://")[2] == request.host

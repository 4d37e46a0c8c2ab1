"""What stands before every page: the login, the checks on forms, and the headers."""

from hmac import compare_digest
from urllib.parse import urlsplit

from flask import Flask, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug import Response

from node.console import users
from node.console.logins import Logins
from node.service.settings import Console, is_loopback
from node.service.site import Site

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Server": "shoulder-node",
}
_OPEN_TO_ALL = ("static", "login")


def guard(app: Flask, site: Site, settings: Console) -> None:
    logins = Logins(site, 60 * settings.idle_minutes)
    encrypted = settings.certificate is not None
    # A browser shares cookies among the ports of a host.
    cookie = f"{'__Host-' if encrypted else ''}shoulder-node-{settings.port}"

    @app.before_request
    def admit() -> Response | None:
        # Any other name is a proxy that passes on clear text, or a web page's own name pointed at loopback.
        if not encrypted and not is_loopback(urlsplit(request.host_url).hostname or ""):
            abort(400, "Without a certificate, the console answers only as localhost.")
        posted = request.method == "POST"
        if posted and not _from_own_page():
            abort(403, "That form did not come from the console.")
        if request.endpoint in _OPEN_TO_ALL:
            return None
        g.login = logins.find(request.cookies.get(cookie, ""))
        if not g.login:
            return redirect(url_for("login"), 303)
        if posted and not compare_digest(request.form.get("token", "").encode(), g.login.form_token.encode()):
            abort(403, "That form is out of date. Open its page again.")
        return None

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.route("/login", methods=["GET", "POST"])
    def login() -> ResponseReturnValue:
        if request.method != "POST":
            return render_template("login.html", nobody=not users.password_hashes(site))
        token = logins.open(request.form["name"].strip(), request.form["password"], request.remote_addr or "")
        if not token:
            return render_template("login.html", failed=True), 403
        response = redirect(url_for("pages.overview"), 303)
        response.set_cookie(cookie, token, secure=encrypted, httponly=True, samesite="Strict")
        return response

    @app.post("/logout")
    def logout() -> Response:
        logins.close(request.cookies[cookie])
        response = redirect(url_for("login"), 303)
        response.delete_cookie(cookie, secure=encrypted)
        return response


def _from_own_page() -> bool:
    """What the browser says. This covers the login form too, which can have no token yet."""
    if source := request.headers.get("Sec-Fetch-Site"):
        return source == "same-origin"
    return request.origin is None or request.origin.partition("://")[2] == request.host

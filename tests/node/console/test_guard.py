import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from node.console import logins, users
from node.console.app import create_app
from node.console.roles import Role
from tests.node.console.desk import FAILED, PASSWORD, Visitor


@pytest.fixture
def wait(monkeypatch):
    return lambda minutes: monkeypatch.setattr(logins, "time", lambda: time.time() + 60 * minutes)


def routes(desk, method):
    addresses = create_app(desk.site, desk.settings.console, lambda: None).url_map.bind("localhost")
    values = {"number": FAILED, "page": "studies"}
    return [
        addresses.build(rule.endpoint, dict.fromkeys(rule.arguments, 1) | values, append_unknown=False)
        for rule in addresses.map.iter_rules()
        if method in rule.methods and rule.endpoint not in ("static", "login")
    ]


def test_every_page_and_button_needs_a_login(desk, stranger):
    rows = len(desk.events())
    answers = [*map(stranger.get, routes(desk, "GET")), *map(stranger.post, routes(desk, "POST"))]
    assert len(answers) >= 11
    assert {(each.status_code, each.headers["Location"].partition("?")[0]) for each in answers} == {
        (303, "/login")
    }
    assert len(desk.events()) == rows


def test_every_button_needs_this_login_s_token_and_this_site_s_page(desk, ada):
    other = Visitor(desk)
    other.log_in()
    rows, own, others = len(desk.events()), ada.token, other.token
    for path in routes(desk, "POST"):
        answers = [
            ada.post(path),
            ada.post(path, token=others),
            ada.post(path, token="ü"),
            ada.post(path, {"Sec-Fetch-Site": "same-site"}, token=own),
            ada.post(path, {"Origin": "null"}, token=own),
        ]
        assert {each.status_code for each in answers} == {403}, path
    assert Visitor(desk).log_in(headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert len(desk.events()) == rows


def test_nothing_is_cached_or_framed_and_only_our_own_script_files_run(stranger):
    cookie = stranger.log_in().headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie and "Expires" not in cookie
    for path in ("/login", "/studies/1", "/nowhere", "/static/console.css"):
        headers = stranger.get(path).headers
        assert headers["Cache-Control"] == "no-store"
        policy = dict(rule.split(" ", 1) for rule in headers["Content-Security-Policy"].split("; "))
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert policy["script-src"] == policy["style-src"] == policy["connect-src"] == "'self'"


def test_a_script_sends_its_token_in_a_header_and_gets_errors_as_json(desk, ada):
    assert ada.post(f"/studies/{FAILED}/retry", {"X-Token": "wrong"}).status_code == 403
    assert ada.post(f"/studies/{FAILED}/retry", {"X-Token": ada.token}).status_code == 303
    refusal = ada.post(f"/studies/{FAILED}/retry", {"X-Token": ada.token})
    assert (refusal.status_code, refusal.json()) == (409, {"error": f"Study {FAILED} is still waiting."})
    assert Visitor(desk).post(f"/studies/{FAILED}/retry", {"X-Token": ada.token}).status_code == 401


def test_logging_in_leads_to_the_page_that_was_asked_for_and_never_elsewhere(stranger):
    def after_login(address):
        return stranger.post(address, name="ada", password=PASSWORD).headers["Location"]

    form = stranger.get(stranger.get("/studies?state=failed&search=old").headers["Location"])
    assert after_login(re.search(r'action="(.+?)"', form.text)[1]) == "/studies?state=failed"
    for elsewhere in ("//localhost:1", "http://localhost:1", "/%5Clocalhost", "/%09/localhost", "studies"):
        assert after_login(f"/login?next={elsewhere}") == "/"


def test_a_reader_sees_studies_and_cannot_run_the_node(desk, stranger):
    users.set_password(desk.site, "rita", PASSWORD, "test", [Role.READER])
    stranger.log_in("rita")
    assert stranger.get("/").status_code == 303
    page = stranger.get(f"/studies/{FAILED}")
    assert page.ok and not any(words in page.text for words in ("Measure again", "Discard", "/audit"))
    token = re.search(r'name="token" value="(.+?)"', page.text)[1]
    for action in ("retry", "resend", "discard"):
        assert stranger.post(f"/studies/{FAILED}/{action}", token=token).status_code == 403
    assert stranger.post("/check", token=token, destination="PACS").status_code == 403
    assert "That is for administrators." in stranger.get("/audit").text
    users.set_roles(desk.site, "rita", [Role.ADMINISTRATOR], "test")
    assert stranger.get("/audit").status_code == 303, "A change of roles ends the login."
    stranger.log_in("rita")
    assert stranger.get("/audit").ok


@pytest.mark.parametrize(
    ("host", "status"), [("localhost:1", 200), ("[::1]:1", 200), ("node.example", 400), ("[", 400)]
)
def test_clear_text_is_served_only_under_a_loopback_name(stranger, host, status):
    assert stranger.get("/login", headers={"Host": host}).status_code == status


def test_five_wrong_passwords_stop_a_name_for_five_minutes(desk, stranger, wait):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: Visitor(desk).log_in(password="wrong").status_code, range(8)))
    assert sorted(answers) == [403] * 5 + [429] * 3
    assert stranger.log_in().status_code == 429
    assert len(desk.events("login_failed")) == 5
    users.set_password(desk.site, "bob", PASSWORD, "test")
    assert stranger.log_in("bob").status_code == 303
    wait(5)
    assert stranger.log_in().status_code == 303


def test_unknown_names_are_throttled_and_not_logged(desk, stranger):
    assert stranger.log_in("nobody").text == stranger.log_in(password="").text
    assert [stranger.log_in(f"secret{n}").status_code for n in range(19)] == [403] * 18 + [429]
    assert not any("secret" in event.summary for event in desk.events())


def test_a_login_ends_when_idle(ada, wait):
    for minutes in (14, 28):
        wait(minutes)
        assert ada.is_logged_in
    wait(44)
    assert not ada.is_logged_in


def test_a_busy_login_ends_after_twelve_hours(ada, wait):
    for minutes in range(0, 721, 12):
        wait(minutes)
        assert ada.is_logged_in == (minutes < 720)


def test_a_login_ends_with_its_password_or_its_user(desk, ada):
    users.set_password(desk.site, "ada", "another password", "test")
    assert not ada.is_logged_in
    assert ada.log_in(password="another password").status_code == 303
    users.remove_user(desk.site, "ada", "test")
    assert not ada.is_logged_in
    assert "shoulder-node password NAME" in ada.get("/login").text


def test_a_copy_of_the_cookie_is_worthless_after_logging_out(ada):
    cookies = ada.session.cookies.get_dict()
    assert ada.submit("/logout").url.endswith("/login")
    assert ada.get("/", cookies=cookies).status_code == 303


def test_a_large_form_is_refused(stranger):
    assert stranger.log_in(password="x" * 9000).status_code == 413

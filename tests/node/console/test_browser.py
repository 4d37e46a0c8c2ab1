"""The console in Chromium. With SCREENSHOTS set to a folder, each page is saved there."""

import os

from tests.node.console.desk import FAILED, MARKUP, MEASURED, PASSWORD, SHOWN

OUT_OF_SIGHT = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.innerText)"


def test_an_administrator_s_visit(desk, stranger, page):
    requested, complaints = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("dialog", lambda dialog: complaints.append(dialog.message))

    def press(name, role="button"):
        with page.expect_navigation():
            page.get_by_role(role, name=name, exact=True).click()

    def look(name):
        assert page.locator("script, img:not(.key, .brand img)").count() == 0
        for width in (640, 1024, 1220):
            page.set_viewport_size({"width": width, "height": 640})
            assert page.eval_on_selector_all("html, .card", OUT_OF_SIGHT) == [], (name, width)
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True)
        return page.inner_text("main")

    page.goto(stranger.url)
    look("login")
    page.get_by_label("Name").fill("ada")
    page.get_by_label("Password").fill(PASSWORD)
    press("Log in")
    press("Test")
    assert "passed the test" in look("overview") and page.evaluate("document.cookie") == ""

    press("Studies", "link")
    assert SHOWN in look("studies")
    page.get_by_label("patient ID").fill(MARKUP)
    press("Search")
    assert "Doe" not in look("found") and page.input_value("[name=query]") == MARKUP
    page.go_back()
    press(f"Study {MEASURED}", "link")
    assert SHOWN in look("measured")
    assert page.eval_on_selector_all(".key", "all => all.map(each => each.naturalWidth > 500)") == [True] * 2
    press("Resend")
    assert "in the outbox" in look("resent")

    page.goto(f"{stranger.url}/studies/{FAILED}")
    page.get_by_text("Discard…").click()
    assert "The worker stopped" in look("failed")
    press("Measure again")
    press("Quality", "link")
    assert "Acme Spin 64" in look("quality")
    press("Audit log", "link")
    page.emulate_media(color_scheme="dark")
    assert "console ada\tretried" in look("audit")
    assert not complaints
    page.goto(f"{stranger.url}/studies/99")
    assert "There is no study 99." in look("error")

    press("Log out")
    page.go_back()
    assert page.url.endswith("/login?next=/studies/99")
    assert all(url.startswith(f"{stranger.url}/") for url in requested)

"""The gallery in Chromium."""

import pytest
from PIL import Image

from node.batch.cohort.gallery import gallery
from tests.peers import program

MARKUP = "</template></script><script>alert(1)</script>"


def test_ten_thousand_rows_are_filtered_and_sorted_with_few_on_the_page(tmp_path):
    rows = [
        {"path": f"study{number:05}", "status": "measured", "csa_deg": 20 + number * 7 % 9998 / 1000}
        for number in range(9998)
    ]
    rows += [
        {"path": "tilted", "status": "declined", "reason_code": "oblique", "picture": "pictures/a.jpeg"},
        {"path": MARKUP, "status": "declined", "reason_code": MARKUP},
    ]
    (tmp_path / "gallery.html").write_text(gallery(rows), "utf-8")
    (tmp_path / "pictures").mkdir()
    Image.new("L", (8, 7)).save(tmp_path / "pictures/a.jpeg")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        options = ["--disable-background-networking", "--disable-gpu"]
        page = driver.chromium.launch(executable_path=program("chromium"), args=options).new_page()
        page.set_default_timeout(120_000)
        page.goto((tmp_path / "gallery.html").as_uri())
        shown = page.locator("main b").all_inner_texts
        assert page.inner_text("output") == "10000 of 10000 rows"
        assert 0 < len(shown()) < 200
        page.select_option("[name=sort]", "csa_deg")
        page.select_option("[name=order]", label="Highest first")
        assert shown()[0] == max(rows[:-2], key=lambda row: row["csa_deg"])["path"]
        page.fill("[name=words]", "STUDY0123")
        assert page.inner_text("output") == "10 of 10000 rows"
        page.fill("[name=words]", "")
        page.select_option("[name=status]", "declined")
        assert shown() == ["tilted", MARKUP]
        page.select_option("[name=reason_code]", "oblique")
        assert page.get_attribute("main img", "src") == "pictures/a.jpeg"
        page.click("main img")
        page.wait_for_url("**/a.jpeg")
        page.go_back()
        assert (shown(), page.input_value("[name=status]")) == (["tilted"], "declined")

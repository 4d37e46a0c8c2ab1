"""A reader at the review page in Chromium. With SCREENSHOTS set to a folder, `look` saves the page there."""

import os

import numpy as np

from tests.node.console.desk import PASSWORD


class Reader:
    def __init__(self, page):
        self.page, self.complaints = page, []
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(error.message))

    def log_in(self, port, name="ada"):
        self.page.goto(f"http://127.0.0.1:{port}/review")
        self.page.get_by_label("Name").fill(name)
        self.page.get_by_label("Password").fill(PASSWORD)
        self.leave("Enter")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.wait()

    def leave(self, key):
        """Press a key that leads to another page."""
        with self.page.expect_navigation():
            self.page.keyboard.press(key)
        self.wait()

    def wait(self):
        """Until the image is drawn and the numbers are those of the marks."""
        if self.page.locator("#stage").count():
            self.page.wait_for_selector(
                "#stage:not(.blank) ~ aside #numbers[aria-busy=false]", state="attached"
            )
            self.page.evaluate(
                "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
            )

    def place_of(self, mark):
        """On the screen: a point's centre, or an outline's leftmost point."""
        element = self.page.locator(f"[data-mark={mark}]")
        script = (
            "e => e.points ? [...e.points].map(p => [p.x, p.y]) : [[e.cx.baseVal.value, e.cy.baseVal.value]]"
        )
        stage = self.page.locator("#stage").bounding_box()
        return np.add(min(element.evaluate(script)), [stage["x"], stage["y"]])

    def drag(self, *path, **options):
        self.page.mouse.move(*path[0])
        self.page.mouse.down(**options)
        for point in path[1:]:
            self.page.mouse.move(*point, steps=2)
        self.page.mouse.up(**options)
        self.wait()

    def number(self, label):
        """The first in the row with this label."""
        return self.page.locator("#numbers tr", has_text=label).locator("b").first.inner_text()

    def look(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/review-{name}.png")

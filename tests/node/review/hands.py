"""A reader at the review page in Chromium. With SCREENSHOTS set to a folder, `look` saves the page there."""

import os

import numpy as np

from tests.node.console.desk import PASSWORD

# Keys count in the next study only after a pause.
PAUSE_MS = 500


class Reader:
    def __init__(self, page):
        self.page, self.complaints = page, []
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(error.message))

    def open(self, port, key=None, name="ada"):
        """An exam, or else the worklist."""
        self.page.goto(f"http://127.0.0.1:{port}/review{f'/{key}' if key else ''}")
        if self.page.get_by_label("Password").count():
            self.page.get_by_label("Name").fill(name)
            self.page.get_by_label("Password").fill(PASSWORD)
            self.leave("Enter")
        self.wait()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.wait()

    def leave(self, key):
        """Press a key that leads to another page."""
        with self.page.expect_navigation():
            self.page.keyboard.press(key)
        self.wait()
        self.page.wait_for_timeout(PAUSE_MS)

    def wait(self):
        """Until the image has been seen, the numbers are those of the marks, and the keys count."""
        if self.page.locator("#stage").count():
            self.page.wait_for_selector(
                "#stage:not(.blank) ~ aside:has(#accept:enabled) #numbers[aria-busy=false]", state="attached"
            )
            self.page.evaluate(
                "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
            )

    def points_of(self, mark):
        """On the screen."""
        self.page.wait_for_selector(selector := f"[data-mark={mark}]")
        # In one step, because the page draws its marks anew all the time.
        script = """selector => {
            const e = document.querySelector(selector);
            return (e.points ? [...e.points] : [{x: e.cx.baseVal.value, y: e.cy.baseVal.value}])
                .map(p => new DOMPoint(p.x, p.y).matrixTransform(e.getScreenCTM())).map(p => [p.x, p.y]);
        }"""
        return np.array(self.page.evaluate(script, selector))

    def place_of(self, mark, towards=(-1, 0)):
        """A point's centre, or an outline's leftmost point."""
        points = self.points_of(mark)
        return points[(points @ towards).argmax()]

    def pull(self, mark, step):
        place = self.place_of(mark, step)
        self.drag(place, place + step)

    def click_in_scan(self, point_mm):
        """Scroll the axial view to a point in the patient, and click it."""
        view, script = (
            self.page.locator(".view").first,
            "import('/review/static/review.js').then(m => m.stages)",
        )
        locate = f"""async point => {{
            const [{{viewport}}] = await {script};
            return [...viewport.toScreen(point), point[2] - viewport.image.plane[0][2]];
        }}"""
        *place, above_mm = self.page.evaluate(locate, list(point_mm))
        box = view.bounding_box()
        self.page.mouse.move(box["x"] + place[0], box["y"] + place[1])
        self.page.mouse.wheel(0, -above_mm * 100 / 1.5)
        self.page.wait_for_function(
            f"async point => Math.abs((await ({locate})(point))[2]) < 0.5", arg=list(point_mm)
        )
        self.page.mouse.down()
        self.page.mouse.up()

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

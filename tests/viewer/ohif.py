"""OHIF in Chromium, reading from Orthanc."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import requests
from PIL import Image

from tests.peers import program, unavailable

CACHE = Path(__file__).parents[2] / ".cache" / "ohif"
_APP = CACHE / "package" / "dist"
_ROOTS = dict.fromkeys(["qidoRoot", "wadoRoot", "wadoUriRoot"], "/dicom-web")
_CONFIG = {
    "routerBasename": "/",
    "extensions": [],
    "modes": [],
    "showStudyList": True,
    "maxNumberOfWebWorkers": 1,
    "investigationalUseDialog": {"option": "never"},
    "disableConfirmationPrompts": True,
    "defaultDataSourceName": "orthanc",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "orthanc",
            "configuration": _ROOTS
            | {"imageRendering": "wadors", "thumbnailRendering": "wadors", "enableStudyLazyLoad": True},
        }
    ],
}
_SOFTWARE_GL = [
    "--use-gl=angle",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--ignore-gpu-blocklist",
]


class _Handler(SimpleHTTPRequestHandler):
    """The built app, its settings, and Orthanc's DICOMweb on the same origin."""

    def __init__(self, orthanc, *arguments):
        self.orthanc = orthanc
        super().__init__(*arguments, directory=_APP)

    def do_GET(self):
        if self.path.startswith("/dicom-web/"):
            with requests.Session() as session:
                session.trust_env = False
                headers = {name: self.headers[name] for name in ("Accept", "Host")}
                answer = session.get(self.orthanc.url + self.path, headers=headers)
            self._send(answer.status_code, answer.headers.get("Content-Type", "text/plain"), answer.content)
        elif self.path == "/app-config.js":
            self._send(200, "text/javascript", f"window.config = {json.dumps(_CONFIG)};".encode())
        else:
            if not Path(self.translate_path(self.path)).is_file():
                self.path = "/index.html"
            super().do_GET()

    def _send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Viewer:
    def __init__(self, page, url):
        self.page, self.url, self.errors = page, url, []
        page.set_default_timeout(180_000)
        page.on("pageerror", lambda error: self.errors.append(error.message))
        page.add_init_script("localStorage.setItem('shownTours', '[\"basicViewerTour\"]')")

    def open(self, study_uid):
        self.page.goto(f"{self.url}/viewer?StudyInstanceUIDs={study_uid}")

    def show(self, description):
        self.page.locator('[data-cy^="study-browser-thumbnail"]', has_text=description).first.dblclick()

    def until(self, script, argument=None):
        """The first true value of a function that is given the viewport, once that shows an image."""
        guarded = f"""argument => {{
            const viewport = window.cornerstone?.getEnabledElements()[0]?.viewport;
            return viewport?.viewportStatus === 'rendered' && ({script})(viewport, argument);
        }}"""
        return self.page.wait_for_function(guarded, arg=argument, polling=500).json_value()

    def screenshot(self, name):
        """The pixels. The file is kept for a person to look at."""
        self.page.wait_for_timeout(1500)
        path = CACHE / "screenshots" / f"{name}.png"
        self.page.screenshot(path=path)
        return np.asarray(Image.open(path).convert("RGB"))


@contextmanager
def viewer_of(orthanc):
    if not _APP.is_dir() or not orthanc.dicomweb_url:
        unavailable("OHIF is missing: run tests/viewer/install")
    playwright = pytest.importorskip("playwright.sync_api")
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, orthanc)) as server,
        playwright.sync_playwright() as driver,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = [*_SOFTWARE_GL, "--disable-background-networking"]
        browser = driver.chromium.launch(executable_path=program("chromium"), args=options)
        try:
            page = browser.new_page(viewport={"width": 1500, "height": 950}, service_workers="block")
            yield Viewer(page, f"http://127.0.0.1:{server.server_port}")
        finally:
            browser.close()
            server.shutdown()

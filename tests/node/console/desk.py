"""Studies to look at, and somebody to look at them."""

import re
import time
from functools import cache

import requests
from typer.testing import CliRunner

from node.analysis.findings_json import entry_of
from node.cli import app
from node.lifecycle.measured import store_outcome
from node.records.search_key import search_key
from node.records.tables import Identity, Study
from node.storage.folder import key_of
from node.work.job import Failure, JobOutcome, WrittenProposal, write_results
from tests.sr_templates import examples

PASSWORD = "correct horse bättery"
MARKUP = """<script>alert(1)</script>"><img src=x>{{7*7}}^Zoë"""
SHOWN = """<script>alert(1)</script>"><img src (x>{{7*7}} Zoë)"""
MEASURED, DECLINED, FAILED = 1, 2, 3


@cache
def measured():
    findings = (examples.partly_measured(), examples.angles())
    return findings, examples.results(*findings)


def proposals(*findings):
    return [WrittenProposal(entry_of(each)) for each in findings]


def add_study(site, outcome, name, number):
    with site.database.writing() as session:
        study = Study(
            key=key_of(str(number)),
            study_uid=f"1.2.826.0.1.3680043.{number}",
            caller="PACS",
            images=161,
            modalities="CT",
            scanner="Acme Spin 64 (CT2)",
            received_at=time.time() - 9,
            quiet_since=time.time(),
            identity=Identity(
                patient_name=name,
                patient_id=f"ID-{number}",
                accession_number=f"ACC-{number}",
                birth_date="1960-02-29",
                scanned_at="2019-03-04 10:15",
                search_key=search_key(name, f"ID-{number}", f"ACC-{number}"),
            ),
        )
        session.add(study)
        session.flush()
        site.folder.study(study.key).mkdir()
        store_outcome(site, session, study, outcome)


def fill(site):
    findings, datasets = measured()
    written = write_results(datasets, site.folder.scratch())
    seconds = {"measure": 2.14, "results": 0.52}
    add_study(site, JobOutcome(proposals(*findings), [], written, seconds=seconds), MARKUP, MEASURED)
    add_study(site, JobOutcome(proposals(examples.declined())), "山田^太郎", DECLINED)
    add_study(site, Failure("The worker stopped: Killed."), "Doe^Jane", FAILED)


def invoke(rig, *arguments, typed=None):
    arguments = [*map(str, arguments), "--config", str(rig.config)]
    return CliRunner().invoke(app, arguments, typed, catch_exceptions=False).stdout


class Visitor:
    def __init__(self, rig, scheme="http"):
        self.url = f"{scheme}://127.0.0.1:{rig.settings.console.port}"
        self.session = requests.Session()
        self.session.trust_env = False

    def get(self, path, **options):
        return self.session.get(self.url + path, allow_redirects=False, **options)

    def post(self, path, headers=None, **form):
        return self.session.post(self.url + path, form, headers=headers, allow_redirects=False)

    def log_in(self, name="ada", password=PASSWORD, **options):
        return self.post("/login", name=name, password=password, **options)

    @property
    def token(self):
        return re.search(r'name="token" value="(.+?)"', self.get("/").text)[1]

    def submit(self, path, **form):
        """The page that a button leads to."""
        return self.session.post(self.url + path, form | {"token": self.token})

    @property
    def is_logged_in(self):
        return self.get("/").status_code == 200

"""What a question costs, in SQLite's own steps, does not grow with the years that the node has run."""

from datetime import datetime, timedelta

import pytest
from sqlalchemy import event, func, select

from node.admin.search import list_studies
from node.records.audit import Search, latest
from node.records.tables import Identity
from tests.node.harness import Rig
from tests.node.records.history import fill_with_history

STUDIES = 5000


def days_ago(days):
    return datetime.now() - timedelta(days=days)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Rig(tmp_path_factory.mktemp("years"), {"folder": "results"}).site
    fill_with_history(site, STUDIES)
    return site


@pytest.fixture
def steps(site):
    counted = []

    def count(connection, *_):
        connection.set_progress_handler(lambda: counted.append(1), 1)

    event.listen(site.database.engine, "checkout", count)
    yield counted
    event.remove(site.database.engine, "checkout", count)


@pytest.mark.parametrize(
    "search",
    [
        Search(),
        Search(action="rejected"),
        Search(study="ID-4000", action="measured"),
        Search(study_id=7, action="measured", since=days_ago(2000)),
        Search(until=days_ago(998)),
        Search(text="absent", since=days_ago(2)),
        Search(action="measured", since=days_ago(900), until=days_ago(898)),
    ],
)
def test_a_search_of_the_log(site, steps, search):
    latest(site.database, search)
    assert 0 < len(steps) < 2 * STUDIES


@pytest.mark.parametrize(
    "terms",
    [
        {"before": 100},
        {"state": "failed"},
        {"query": "doe", "state": "measured"},
        {"undelivered": True, "state": "declined"},
    ],
)
def test_a_list_of_studies(site, steps, terms):
    list_studies(site, limit=10, **terms)
    assert 0 < len(steps) < 2 * STUDIES


@pytest.mark.parametrize("query", ["ACC-4001", "müller 2026-01-01"])
def test_a_search_reads_only_the_identities_that_retention_has_kept(site, steps, query):
    with site.database.reading() as session:
        identities = session.scalar(select(func.count()).select_from(Identity))
    steps.clear()
    list_studies(site, query=query, state="measured")
    assert 0 < len(steps) < 15 * identities

"""The manual says what the code does."""

import re
import tomllib

import pytest
from pydicom.uid import UID

from node import settings
from node.network import contexts
from pipelines.dicom.kinds import CT_CLASSES, RADIOGRAPH_CLASSES, TRANSFER_SYNTAXES
from tests.node.harness import REPOSITORY, RESULT_CLASSES

DOCS = REPOSITORY / "docs"


def uids_under(heading):
    section = (DOCS / "conformance.md").read_text().split(f"### {heading}\n")[1].split("\n#")[0]
    rows = re.findall(r"^\| ([^|]+) \| (1\.2\.[\d.]+) \|", section, re.MULTILINE)
    assert [name for name, _ in rows] == [UID(uid).name for _, uid in rows]
    return [uid for _, uid in rows]


def test_the_conformance_statement_lists_what_the_code_offers():
    assert uids_under("Measured classes") == [*CT_CLASSES, *RADIOGRAPH_CLASSES]
    assert uids_under("Transfer syntaxes") == list(TRANSFER_SYNTAXES)
    assert sorted(uids_under("Result classes")) == sorted(RESULT_CLASSES)
    services = [contexts.VERIFICATION, contexts.COMMITMENT, contexts.FIND, contexts.MOVE, contexts.GET]
    assert uids_under("Other services") == services


def test_the_listener_negotiates_as_the_conformance_statement_says(served):
    syntaxes = uids_under("Transfer syntaxes")
    # The caller's order is the reverse, and each context lacks one more of the preferred syntaxes.
    proposed = [
        (uid, syntaxes[n:][::-1]) for uid in uids_under("Measured classes") for n in range(len(syntaxes))
    ]
    association = served.associate(contexts=proposed)
    accepted = [(each.abstract_syntax, each.transfer_syntax[0]) for each in association.accepted_contexts[1:]]
    association.release()
    assert accepted == [(uid, offered[-1]) for uid, offered in proposed]


def tables(base=settings.SettingsTable):
    return [table for each in base.__subclasses__() for table in (each, *tables(each))]


def test_every_setting_is_documented_with_its_default():
    page = (DOCS / "settings.md").read_text()
    for table in tables():
        for name, field in table.model_fields.items():
            assert re.search(rf"[`\[.]{name}[`\]]", page), name
            if type(field.default) in (int, float):
                assert f"| `{name}` | {field.default} |" in page, name


@pytest.mark.parametrize("page", ["settings.md", "pacs.md"])
def test_the_examples_are_valid_settings(page):
    def examples(name):
        return [
            tomllib.loads(each)
            for each in re.findall(r"```toml\n(.*?)```", (DOCS / name).read_text(), re.DOTALL)
        ]

    smallest = examples("settings.md")[0]
    for example in examples(page):
        listener = smallest["listener"] | example.get("listener", {})
        assert settings.Settings.model_validate(smallest | example | {"listener": listener}).destinations

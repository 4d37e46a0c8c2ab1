import pytest

from node.admin import actions
from node.batch.columns import COLUMNS
from node.batch.export import export_table
from node.batch.pseudonyms import Pseudonyms
from pipelines.errors import InputError
from tests.node.batch.helpers import read_csv
from tests.node.review.reading import CORRECTED_CSA, ReviewedNode, view


def test_the_node_exports_its_results_as_a_cohorts_table(tmp_path):
    node = ReviewedNode(tmp_path)
    node.process([view(1, StudyInstanceUID="1.2.1", Manufacturer="Acme")])
    node.correct()
    node.process(node.scan("R", "L"))
    node.process([view(3, StudyInstanceUID="1.2.3")])
    actions.discard(node.site, 3, "test")
    out = tmp_path / "table.csv"
    assert export_table(node.site, out, None, "ada") == 4
    film, right, left, discarded = read_csv(out)
    assert list(film)[: len(COLUMNS)] == [column.name for column in COLUMNS]
    assert (film["csa_deg"], film["manufacturer"], film["review_touched"]) == ("33.0", "Acme", "True")
    assert float(film["reviewed_csa_deg"]) == pytest.approx(CORRECTED_CSA, abs=0.01)
    named = ["path", "patient_id", "accession_number", "study_date", "age_years", "sex", "kvp", "side"]
    assert [right[name] for name in named] == ["2", "P1", "A1", "20240102", "60.0", "F", "120.0", "R"]
    assert left["supraspinatus_degeneration"] and not left["review_verdict"]
    assert (discarded["status"], discarded["reason_code"], discarded["csa_deg"]) == (
        "skipped",
        "discarded",
        "",
    )
    assert out.stat().st_mode & 0o077 == 0
    assert [event.actor for event in node.events("exported")] == ["ada"]

    with pytest.raises(InputError, match="exists"):
        export_table(node.site, out, None, "ada")
    export_table(node.site, hidden := tmp_path / "hidden.csv", key := Pseudonyms(b"key"), "ada")
    assert {row["patient_id"] for row in read_csv(hidden)} == {key.of("P1")}
    assert not [each for each in ("1.2.", "20240102", ",A1,") if each in hidden.read_text("utf-8")]


def test_pseudonyms_hide_the_reader_and_what_they_wrote_and_when(tmp_path):
    node = ReviewedNode(tmp_path)
    for number in (1, 2):
        node.process([view(number, StudyInstanceUID=f"1.2.{number}")])
        node.reject(number, "This is Mrs Doe’s other side", by="lovelace")
    actions.discard(node.site, 2, "test")
    export_table(node.site, out := tmp_path / "table.csv", key := Pseudonyms(b"key"), "ada")
    rejected, discarded = read_csv(out)
    review = [rejected[f"review_{name}"] for name in ("verdict", "by", "at")]
    assert (review, discarded["reason_code"]) == (["rejected", key.of("lovelace"), ""], "discarded")
    assert "Doe" not in out.read_text("utf-8")

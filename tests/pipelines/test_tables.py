import openpyxl
import pytest

from pipelines import tables
from pipelines.errors import InputError
from pipelines.tables import read_table, table_text


def table_of(tmp_path, text, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "t.csv", ["name", "csa_deg"])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("name,csa_deg\nMüller,33.5\nb,\n", "utf-8"),
        ("name,csa_deg\r\nMüller,33.5\r\nb,NA\r\n,\r\n", "utf-8-sig"),
        ("Name;CSA deg;;\r\nMüller;33,5;;\r\nb;;;\r\n", "cp1252"),
        ("name\tcsa_deg\nMüller\t33.5\nb\n", "utf-16"),
        ('sep=,\nAngles, 2026\n\n csa_deg , name\n"33,5", Müller \n#N/A,b\n', "utf-8"),
    ],
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, text, encoding):
    table = table_of(tmp_path, text, encoding)
    assert [row["name"] for row in table.rows] == ["Müller", "b"]
    assert table.numbers("csa_deg") == [33.5, None]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet()
    for row in (["name", "csa_deg"], ["a", 33.125]):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", ["csa_deg"]).numbers("csa_deg") == [33.125]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name;csa_deg\na;1,234\n", "row 2.*decimals or thousands"),
        ("name;csa_deg\na;1.5\nb;2,5\n", "row 3.*one decimal mark"),
        ("name,csa_deg\na,about 30\n", "row 2.*not a plain number"),
        pytest.param(f"name,csa_deg\na,{'1' * 100_000}x\n", "not a plain number", id="endless"),
        pytest.param(f"name,csa_deg\na,{'1' * 400}\n", "not a plain number", id="infinite"),
        ("name,csa_deg\na,33,5\n", "row 2.*more cells"),
        ("name,angle\na,1\n", "no column csa_deg.*name, angle"),
        ("name,csa_deg,CSA deg\n", "two columns"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        table_of(tmp_path, text).numbers("csa_deg")


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="past the limit"):
        table_of(tmp_path, "name,csa_deg\na,1\n")


def test_written_text_is_no_formula_and_reads_back(tmp_path):
    text = table_text(["name", "csa_deg"], [{"name": "=1+1", "csa_deg": -2.5}])
    assert "'=1+1,-2.5" in text
    assert table_of(tmp_path, text).rows[0]["name"] == "=1+1"

import shutil
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from node.records import audit
from node.records.database import MIGRATIONS, Database
from node.records.tables import SCHEMA_VERSION, Base
from pipelines import __version__
from pipelines.errors import InputError
from tests.node.harness import SET, small_dx

# Each holds three studies: one delivered, one with results in the outbox, and one not yet measured.
RELEASED = Path(__file__).parent / "released"


def test_the_migrations_build_the_schema_that_the_code_expects(tmp_path):
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == SCHEMA_VERSION
    with Database(tmp_path / "node.sqlite", tmp_path / "journal.sqlite").engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_this_release_has_a_stored_data_folder():
    assert (RELEASED / __version__ / "node.sqlite").exists()


@pytest.mark.parametrize("release", sorted(path.name for path in RELEASED.iterdir()))
def test_a_node_carries_on_from_the_data_folder_of_each_release(rig, pacs, tmp_path, release):
    shutil.copytree(RELEASED / release, tmp_path / "data")
    with rig.configure(retention={"images_days": 1e6}).running():
        rig.send(small_dx(1))
        studies = rig.settled(3)
    assert [(study.state, study.images) for study in studies] == [
        ("measured", 1),
        ("measured", 1),
        ("measured", 2),
    ]
    assert sorted(each.StudyInstanceUID[-1] for each in pacs.received) == ["2"] * SET + ["3"] * SET
    assert audit.verify(rig.site.database).fault is None


def test_a_database_from_a_later_release_is_left_alone(tmp_path):
    with Database(tmp_path / "node.sqlite", tmp_path / "journal.sqlite").writing() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="written by a later release"):
        Database(tmp_path / "node.sqlite", tmp_path / "journal.sqlite")


def test_a_damaged_database_gives_one_line(tmp_path):
    (tmp_path / "node.sqlite").write_bytes(b"damaged" * 100)
    with pytest.raises(InputError, match="file is not a database"):
        Database(tmp_path / "node.sqlite", tmp_path / "journal.sqlite")

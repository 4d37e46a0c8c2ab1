"""The review: findings that a reader can open, verdicts, and holds."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

# The long values come last, so that SQLite need not read past them.
_TABLES = {
    "proposals": {
        "kind": sa.String,
        "name": sa.String,
        "waiting": sa.Boolean,
        "held": sa.Boolean,
        "doubt": sa.String,
        "automatic": sa.JSON,
        "files": sa.JSON,
        "images": sa.JSON,
        "changes": sa.JSON,
    },
    "reviews": {
        "kind": sa.String,
        "source": sa.String,
        "side": sa.String,
        "verdict": sa.String,
        "by": sa.String,
        "at": sa.Double,
        "reason": sa.String,
        "touched": sa.Boolean,
        "current": sa.Boolean,
        "changes": sa.JSON,
        "images": sa.JSON,
        "automatic": sa.JSON,
        "reviewed": sa.JSON,
    },
}
_INDEXED = {
    "proposals": ["study_id", "waiting"],
    "reviews": ["study_id", "source", "at"],
    "studies": ["held_since"],
}


def upgrade() -> None:
    op.add_column("studies", sa.Column("held_since", sa.Double()))
    for table, columns in _TABLES.items():
        op.create_table(
            table,
            sa.Column("id", sa.Integer(), primary_key=True),
            sa.Column("study_id", sa.Integer(), sa.ForeignKey("studies.id"), nullable=False),
            *(sa.Column(name, kind(), nullable=name == "side") for name, kind in columns.items()),
        )
    for table, names in _INDEXED.items():
        for name in names:
            op.create_index(f"ix_{table}_{name}", table, [name])

"""A JSON column that gives and takes `StoredFinding`."""

from typing import Any

from sqlalchemy import JSON, Dialect, TypeDecorator


class FindingColumn(TypeDecorator[Any]):
    """Holds one finding, or a list of them."""

    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return [each.as_json() for each in value] if isinstance(value, list) else value.as_json()

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        from node.analysis.stored_finding import StoredFinding  # It loads numpy, which `status` does without.

        read = StoredFinding.model_validate
        return [*map(read, value)] if isinstance(value, list) else value and read(value)

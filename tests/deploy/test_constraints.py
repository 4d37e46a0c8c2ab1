import re
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.node.harness import REPOSITORY

LINES = (REPOSITORY / "constraints.txt").read_text().splitlines()[1:]


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in LINES)}
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement


def test_the_pins_fit_any_index_and_any_build_of_torch():
    assert all(re.fullmatch(r"(?!nvidia-|cuda-|triton=)[\w.-]+==[\w.]+", line) for line in LINES)

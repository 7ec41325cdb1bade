"""While the packages are unpublished, their names on an index could be a stranger's."""

import re
import tomllib
from itertools import chain

import pytest
from effect_spec.extras import how_to_install
from packaging.requirements import Requirement
from workspace import ROOT, call, find_packages

PACKAGES = find_packages(ROOT)
NAME = "|".join(PACKAGES)
COMMAND = re.compile(r"\b(uv pip install|pipx? install|uv tool install|uv add|uvx) ([^`\n]*)")


def read_toml(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))


def from_an_index(text):
    """The siblings for which the install commands in a text would ask an index."""
    names = set()
    for installer, words in COMMAND.findall(text.replace("\\\n", " ")):
        local = set(re.findall(rf"packages/({NAME})\b", words))
        names |= set(re.findall(rf"(?<![\w/-])({NAME})(?![\w-])", words)) - local
        if installer.startswith("pip"):  # uv finds the siblings beside it; pip does not.
            for name, extras in re.findall(rf"packages/({NAME})(\[?)", words):
                package = PACKAGES[name]
                with_extras = extras or f"{name}[" in words
                needs = {r.name for r in package.requirements} if with_extras else package.base
                names |= (needs & {*PACKAGES}) - local
    return names


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("pip install effect-spec", {"effect-spec"}),
        ("uv pip install 'pewam-control[editor]'", {"pewam-control"}),
        ("python -m pip install ./packages/pewam-control", {"effect-spec"}),
        ("pip install ./packages/effect-spec \\\n ./packages/pewam-control", set()),
        ("uv pip install './packages/pewam-control[cpu]'", set()),
    ],
)
def test_risky_commands_are_recognised(command, names):
    assert from_an_index(command) == names


def test_no_page_or_message_gives_one():
    files = call("git", "ls-files", "*.md", "packages/*/src/*.py", cwd=ROOT).splitlines()
    found = {file: from_an_index((ROOT / file).read_text(encoding="utf-8")) for file in files}
    assert len(found) > 50
    assert {file: names for file, names in found.items() if names} == {}


def brought_by(lines):
    """The third-party packages that these requirements install, through any siblings."""
    names = set()
    for line in lines:
        if isinstance(line, dict):
            names |= brought_by(read_toml(ROOT)["dependency-groups"][line["include-group"]])
        elif (wanted := Requirement(line)).name in PACKAGES:
            project = read_toml(PACKAGES[wanted.name].folder)["project"]
            lists = [project["optional-dependencies"][extra] for extra in wanted.extras]
            names |= brought_by(chain(project.get("dependencies", []), *lists))
        else:
            names.add(wanted.name)
    return names


def test_a_missing_extra_names_a_group_that_brings_it():
    source = "".join(file.read_text("utf-8") for file in ROOT.glob("packages/*/src/**/*.py"))
    hints = re.findall(r'how_to_install\("([^"]+)", "(\w+)"\)', source)
    assert len(hints) >= 10
    for extra in re.findall(r'require\("\w+", "(\w+)"\)', source):
        hints.append((f"effect-perception[{extra}]", "perception"))
    hints += [(f"pewam-model[{extra}]", "train") for extra in ("cpu", "importers", "lerobot")]
    for extra, group in set(hints):
        groups = [*read_toml(ROOT)["tool"]["uv"]["default-groups"], group]
        installed = brought_by({"include-group": name} for name in groups)
        assert brought_by([extra]) <= installed, extra
        assert from_an_index(how_to_install(extra, group)) == set()

"""While the packages are unpublished, their names on an index could be a stranger's."""

import re

import pytest
from workspace import ROOT, call, find_packages

PACKAGES = find_packages(ROOT)
NAME = "|".join(PACKAGES)
COMMAND = re.compile(r"\b(uv pip install|pipx? install|uv tool install|uv add|uvx) ([^`\n]*)")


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

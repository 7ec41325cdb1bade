"""The pages' links lead somewhere, their commands parse, and their quick examples run."""

import re
import shlex
import shutil
from importlib import import_module

import pytest
from workspace import ROOT

PAGES = sorted(
    page.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/*.md", "packages/*/*.md", "packages/*/conformance/*.md")
    for page in ROOT.glob(pattern)
)
QUICK_PAGES = (
    "README.md",
    "docs/getting-started.md",
    "docs/running.md",
    "packages/effect-perception/README.md",
    "packages/effect-spec/README.md",
    "packages/pewam-control/README.md",
)
NOT_RUN = "<!-- not run -->"
"""On the line above a block that needs a recording, a device or minutes."""
PARSERS = {
    "effect-perception": "effect_perception.cli.arguments:parser",
    "effect-spec": "effect_spec.cli.arguments:parser",
    "pewam-bench": "pewam_bench.cli:_parser",
    "pewam-control": "pewam_control.cli:_parser",
    "pewam-edit": "pewam_control.editor.cli:_parser",
    "pewam-franka": "pewam_control.franka.cli:_parser",
    "pewam-model": "pewam_model.cli:_parser",
}
QUICK = {"effect-spec": "effect_spec.cli", "pewam-control": "pewam_control.cli"}
SLOW_OR_REAL = re.compile(r"franka|--(video|camera|model|device)|sim-")
BLOCK = re.compile(rf"^({NOT_RUN}\n)? *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def commands_in(block):
    """The words of each of this project's commands, less `uv run`, redirections and [options]."""
    for line in block.replace("\\\n", " ").splitlines():
        bare = re.sub(r"^\s*uv run (--group \S+ )*| [>|] .*| \[--.*", "", line)
        if (words := shlex.split(bare, comments=True)) and words[0] in PARSERS:
            yield words


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", BLOCK.sub("", read(page)))
    ]
    assert len(links) > 40
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{page}: {link}")
    assert broken == []


def test_every_command_shown_parses():
    blocks = [b for page in PAGES for _, kind, b in BLOCK.findall(read(page)) if kind == "sh"]
    commands = [words for block in blocks for words in commands_in(block)]
    assert {script for script, *_ in commands} >= set(PARSERS)
    for script, *words in commands:
        module, name = PARSERS[script].split(":")
        if "--help" not in words:
            getattr(import_module(module), name)().parse_args(words)


@pytest.mark.parametrize("page", QUICK_PAGES)
def test_quick_examples_run(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    ran, names = 0, {}
    for marked, kind, block in BLOCK.findall(read(page)):
        if kind == "python" and not marked:
            exec(compile(block, page, "exec"), names)
            assert not re.search(r"^False\b|success=False", capsys.readouterr().out, re.MULTILINE)
            ran += 1
        for script, *words in commands_in(block) if kind == "sh" and not marked else ():
            if script not in QUICK or SLOW_OR_REAL.search(" ".join(words)):
                break  # The rest of the block may need what this one makes.
            assert import_module(QUICK[script]).main(words) == 0, words
            ran += 1
    assert ran

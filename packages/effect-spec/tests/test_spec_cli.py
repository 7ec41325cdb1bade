import json
import subprocess
import sys

import pytest

import effect_spec
from effect_spec import edits, templates
from effect_spec.cli import main


@pytest.fixture
def run(capsys, cup_file, monkeypatch):
    monkeypatch.chdir(cup_file.parent)
    return lambda line: (main(line.split()), *capsys.readouterr())


@pytest.mark.parametrize(
    ("options", "edit"),
    [
        ("--shift-terminal 0 -5e-2 0", lambda p: edits.shift_terminal(p, (0, -0.05, 0))),
        ("--turn-terminal -30 --stage 0", lambda p: edits.turn_terminal(p, -30)),
        ("--rotate-contact 45", lambda p: edits.rotate_contact(p, 45)),
        ("--move-contact 0 0 -.01", lambda p: edits.move_contact(p, (0, 0, -0.01))),
        ("--rotate 90 --translate .1 0", lambda p: edits.transform(p, (0.1, 0), 90)),
        ("--frame table", lambda p: edits.transform(p, frame="table")),
        ("--reverse --drop-track", lambda p: edits.drop_track(edits.reverse(p))),
        (
            "--chain cup.json --select-stages 1",
            lambda p: edits.select_stages(edits.chain(p, p), [1]),
        ),
    ],
)
def test_edit(run, cup, options, edit):
    assert run(f"edit cup.json {options} -o out.json")[:2] == (0, "wrote out.json\n")
    assert effect_spec.load("out.json") == edit(cup)
    assert effect_spec.load("cup.json") == cup


def test_an_input_is_never_overwritten(run, cup, cup_file):
    cup_file.with_name("link.json").symlink_to(cup_file)
    effect_spec.save(cup, "other.json")
    for line in (
        "edit cup.json --reverse -o ./cup.json",
        "edit cup.json --reverse -o link.json",
        "edit other.json --chain cup.json -o cup.json",
        "view cup.json -o cup.json",
    ):
        code, _, error = run(line)
        assert code == 2
        assert "would be lost" in error
    assert effect_spec.load(cup_file) == cup


def test_new_prints_a_program(run):
    out = run("new push --from .4 0 --to .5 .1 --entity puck")[1]
    assert effect_spec.loads(out) == templates.push((0.4, 0), (0.5, 0.1), entity="puck")
    out = run("new --from .4 0 --to .5 .1 --turn 30 --json")[1]
    expected = templates.pick_and_place((0.4, 0), (0.5, 0.1), turn=30)
    assert effect_spec.from_dict(json.loads(out)["program"]) == expected


def test_validate_reports_on_every_file(run, cup_file):
    cup_file.with_name("bad.json").write_text(cup_file.read_text().replace("shape", "shap"))
    assert run("validate cup.json") == (0, "cup.json: valid\n", "")
    code, out, _ = run("validate bad.json cup.json --json")
    report = json.loads(out)
    assert (code, report["valid"], report["error"]["place"]) == (2, False, "entities.cup.shap")
    assert [entry["valid"] for entry in report["files"]] == [False, True]


def test_show_view_and_schema(run, cup, cup_file):
    assert json.loads(run("show cup.json --json")[1])["stages"][0]["end"] == [0.5, 0.15, 0.045]
    assert json.loads(run("schema")[1]) == effect_spec.schema()
    assert run("view cup.json")[1] == effect_spec.drawing.svg(cup)
    run("view cup.json -o cup.html")
    assert cup_file.with_suffix(".html").read_text() == effect_spec.drawing.html(cup)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "COMMAND"),
        ("show missing.json", "missing.json: cannot read it"),
        ("show .", "cannot read it"),
        ("edit cup.json", "no edit"),
        ("edit cup.json --shift-terminal 1", "give x, y"),
        ("edit cup.json --shift-terminal 0,1 0 0", "'0,1' is not a number"),
        ("edit cup.json --rotate-contact 5 --stage 3", "no stage 3"),
        ("edit cup.json --reverse --stage 0", "--stage"),
        ("edit cup.json --reverse -o missing/out.json", "folder that exists"),
        ("view cup.json -o cup.png", ".svg or .html"),
        ("new push --from 0 0 --to 1 0 --turn 5", "a push has no"),
    ],
)
def test_a_mistake_exits_with_2_and_says_why(run, line, words):
    code, out, error = run(line)
    assert (code, out) == (2, "")
    assert words in error
    assert words in json.loads(run(f"{line} --json")[1])["error"]["message"]


def test_the_module_runs(cup_file):
    command = [sys.executable, "-m", "effect_spec", "show", str(cup_file)]
    assert subprocess.check_output(command, text=True).startswith("pick and place cup\n")

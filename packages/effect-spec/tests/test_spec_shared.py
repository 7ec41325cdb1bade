"""The output files and the command line that the other packages share."""

import os
import subprocess
import sys

import pytest

from effect_spec.console import Parser, UsageError, within
from effect_spec.outputs import check_output, replacing, write_atomically


class OwnError(Exception):
    pass


def test_an_output_is_never_an_input_under_another_name(tmp_path):
    (source := tmp_path / "in.json").write_text("kept")
    os.link(source, tmp_path / "hard.json")
    (tmp_path / "soft.json").symlink_to(source)
    for name in ("in.json", "hard.json", "soft.json"):
        with pytest.raises(OwnError, match="also an input"):
            check_output(tmp_path / name, ".json", inputs=[None, source], error=OwnError)


@pytest.mark.parametrize("name", ["a.txt", "missing/a.json", "folder.json", "x" * 300 + ".json"])
def test_an_output_that_cannot_be_written_is_refused(tmp_path, name):
    (tmp_path / "folder.json").mkdir()
    with pytest.raises(OwnError, match="cannot write"):
        check_output(tmp_path / name, ".json", error=OwnError)


def test_a_read_only_file_is_kept(tmp_path, monkeypatch):
    (path := tmp_path / "a.json").write_text("old")
    # Root may write anything, so the mode alone would not do.
    monkeypatch.setattr(os, "access", lambda asked, _: asked != path)
    with pytest.raises(OwnError, match="read-only"):
        check_output(path, ".json", error=OwnError)
    with pytest.raises(OwnError, match="read-only"):
        write_atomically(path, "new", OwnError)
    assert path.read_text() == "old"


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path):
    def write():
        with replacing(path) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_numbers_are_held_to_their_range_and_kind():
    parser = Parser(prog="try")
    parser.add_argument("--count", type=within(1, 5))
    parser.add_argument("--height", type=within(-2.0, 2.0, "metres"))
    assert vars(parser.parse_args(["--count", "5", "--height", "-1e-3"])) == {
        "count": 5,
        "height": -0.001,
    }
    for line, words in [
        ("--count 2.5", "'2.5' is not a whole number from 1 to 5; see `try --help`"),
        ("--height nan", "not a number from -2 to 2 metres"),
        ("--hei 1", "unrecognized"),
    ]:
        with pytest.raises(UsageError, match=words):
            parser.parse_args(line.split())


def test_printing_survives_a_narrow_encoding_and_a_closed_pipe():
    command = [sys.executable, "-c", "from effect_spec.console import say; say('\\u676f')"]
    narrow = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert subprocess.check_output(command, env=narrow).strip() == b"\\u676f"
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")

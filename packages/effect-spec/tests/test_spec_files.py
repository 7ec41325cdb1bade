import copy
import dataclasses
import json
import os
import random
import subprocess
import sys
from dataclasses import replace

import pytest

import effect_spec
from effect_spec import ProgramError, limits


def test_values_are_deeply_immutable(case):
    program = case("extensions")
    with pytest.raises(dataclasses.FrozenInstanceError):
        program.name = "other"
    for mapping in (program.entities, program.extensions, program.extensions["x"][2]):
        with pytest.raises(TypeError):
            mapping["new"] = 1
    assert hash(copy.deepcopy(program)) == hash(program)


def test_a_program_shares_nothing_with_its_data(case):
    data = effect_spec.to_dict(case("extensions"))
    program = effect_spec.from_dict(data)
    data["extensions"]["x"].clear()
    data["stages"][0]["terminal"][0][0] = 5.0
    assert program == case("extensions")


def test_a_constructor_copies_its_mappings(cup):
    entities = dict(cup.entities)
    program = effect_spec.Program(entities, cup.stages)
    entities.clear()
    assert list(program.entities) == ["cup", "saucer"]


def test_keypoints_before_follow_the_stages(case):
    program = case("hold-and-dwell")
    assert [program.keypoints_before(index)["a"][0][0] for index in range(3)] == [0, 1, 2]


def test_one_frame_a_line(cup):
    lines = [line.strip().rstrip(",") for line in effect_spec.dumps(cup).splitlines()]
    frames = [json.loads(line) for line in lines if line.startswith("[[")]
    assert frames == effect_spec.to_dict(cup)["stages"][0]["track"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_loads_like_a_clean_one(cup, encoding):
    program = replace(cup, name="tasse à café")
    text = effect_spec.dumps(program).replace("\n", "\r\n")
    assert effect_spec.loads(text.encode(encoding)) == program
    assert effect_spec.loads("\ufeff" + text) == program


def test_an_invalid_program_is_not_saved(cup, cup_file):
    with pytest.raises(ProgramError, match="table_z: found NaN"):
        effect_spec.save(replace(cup, table_z=float("nan")), cup_file)
    assert effect_spec.load(cup_file) == cup


def test_a_failed_write_keeps_the_old_file(cup, cup_file, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ProgramError, match="No space"):
        effect_spec.save(replace(cup, name="other"), cup_file)
    assert effect_spec.load(cup_file) == cup
    assert list(cup_file.parent.iterdir()) == [cup_file]


def test_saving_keeps_links_and_permissions(cup, cup_file):
    cup_file.chmod(0o600)
    link = cup_file.with_name("link.json")
    link.symlink_to(cup_file)
    effect_spec.save(replace(cup, name="other"), link)
    assert effect_spec.load(cup_file).name == "other"
    assert cup_file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (" \n", "empty"),
        ("```json\n{}", "at '```json.*code fences"),
        ("[" * 200_000, "nested"),
        (" " * (limits.MAX_BYTES + 1), "32 MiB"),
        ('{"format": "effect-program", "version": 1' + "0" * 400 + "}", "huge number"),
        ('{"format": "effect-program", "version": 1' + "0" * 5000 + "}", "digits|huge number"),
        ('{"format": "effect-program", "\\ud800": 1}', "surrogate"),
    ],
    ids=lambda value: value[:12],
)
def test_text_that_is_refused(text, words):
    with pytest.raises(ProgramError, match=words):
        effect_spec.loads(text)


def test_counts_are_checked_before_contents(cup):
    data = effect_spec.to_dict(cup)
    for change, words in [
        ({"stages": [0] * 1001}, "1001 stages"),
        ({"stages": [{"track": [0] * 30_000}] * 2}, "60000 track frames"),
        ({"entities": dict.fromkeys(map(str, range(257)))}, "257 entities"),
    ]:
        with pytest.raises(ProgramError, match=words):
            effect_spec.from_dict({**data, **change})


@pytest.mark.parametrize("last", [[10, 1e-9], [10, 10]])
def test_an_image_box_too_thin_to_survive_rounding_is_refused(case, last):
    data = effect_spec.to_dict(case("image-frame"))
    data["entities"]["a"]["keypoints"] = [[0, 0], [0, 1e-9], [10, 0], last]
    with pytest.raises(ProgramError, match="enclose nothing"):
        effect_spec.from_dict(data)


def test_appearance_is_small(cup):
    data = effect_spec.to_dict(cup)
    data["entities"]["cup"]["appearance"] = {"image": "x" * 20_000}
    with pytest.raises(ProgramError, match="appearance: longer than"):
        effect_spec.from_dict(data)


@pytest.mark.parametrize("size", [(0.03, 0.03, 0.03), (0.2, 0.2, 0.002), (0.15, 0.008, 0.008)])
def test_a_few_millimetres_of_noise_pass(size):
    rng = random.Random(0)

    def noisy(frame):
        return [[value + rng.uniform(-0.002, 0.002) for value in point] for point in frame]

    data = effect_spec.to_dict(effect_spec.templates.push((0.4, 0), (0.6, 0.3), size=size))
    stage = data["stages"][0]
    stage["track"] = [noisy(frame) for frame in stage["track"] * 20]
    data["entities"]["object"]["keypoints"] = noisy(data["entities"]["object"]["keypoints"])
    assert len(effect_spec.from_dict(data).stages[0].track) == len(stage["track"])


def test_every_public_name_loads():
    assert all(getattr(effect_spec, name) for name in effect_spec.__all__)
    assert not hasattr(effect_spec, "missing")


def test_the_import_leaves_the_rest_for_later():
    code = "import sys, effect_spec; print(*sys.modules); print(effect_spec.edits.__name__)"
    first, second = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert not {"effect_spec.edits", "effect_spec.drawing", "argparse"} & set(first.split())
    assert second == "effect_spec.edits"

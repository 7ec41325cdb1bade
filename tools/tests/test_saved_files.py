"""Each file that users save or type gives the clean file's result, or a message with the cause."""

import json
import re

import effect_spec
import pytest
from effect_perception.camera import load_calibration
from effect_perception.errors import InputError
from effect_perception.sources.lens import load_intrinsics
from pewam_control.franka.cell import load_cell
from pewam_control.protocols import SetupError
from pewam_control.sim.arm import load_arm
from pewam_model import ModelError
from pewam_model.importers.description import Description
from workspace import ROOT

POSE = [[0, 0.6, -0.8, 1.05], [1, 0, 0, -0.02], [0, -0.8, -0.6, 0.55], [0, 0, 0, 1]]
LENS = [[615.5, 0, 319.5], [0, 615.25, 239.5], [0, 0, 1]]
REFUSALS = (effect_spec.ProgramError, InputError, ModelError, SetupError)


def text_of(file):
    return (ROOT / file).read_text(encoding="utf-8")


def shown_in(page, language):
    return re.search(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)[1]


def rows(matrix, gap=" ", cell="{}"):
    return "".join(gap.join(map(cell.format, row)) + "\n" for row in matrix)


def lens(path):
    return load_intrinsics(path, 640, 480)


def description(path):
    (path.parent / "camera.calib").write_text(f"T: {POSE}")
    return Description.load(path.parent, path)


FILES = {
    "program.json": (text_of("examples/drawer.json"), effect_spec.load),
    "least.json": (shown_in("docs/format.md", "json"), effect_spec.load),
    "cell.toml": (shown_in("docs/franka.md", "toml"), load_cell),
    "pewam.json": (shown_in("docs/training.md", "json"), description),
    "pose.json": (json.dumps({"base_from_camera": POSE}, indent=2), load_calibration),
    "pose.yaml": (f"T:\n  rows: 4\n  data: {POSE}\n", load_calibration),
    "pose.txt": (rows(POSE), load_calibration),
    "quoted.csv": (rows(POSE, ",", '"{}"'), load_calibration),
    "lens.json": (json.dumps({"fx": 615.5, "fy": 615, "cx": 319, "cy": 239}, indent=2), lens),
    "lens.yaml": (f"image_width: 640\nimage_height: 480\ncamera_matrix:\n  data: {LENS}\n", lens),
    "lens.txt": (rows(LENS, "\t"), lens),
    "arm.xml": (
        text_of("packages/pewam-control/src/pewam_control/sim/assets/panda.xml"),
        lambda path: load_arm(str(path)).shoulder,
    ),
}


def result(folder, name, content, *, upper=False):
    path = folder / (name.upper() if upper else name)
    path.write_bytes(content)
    return repr(FILES[name][1](path))


@pytest.mark.parametrize("name", FILES)
def test_as_windows_and_editors_save_it(name, tmp_path):
    text = FILES[name][0]
    clean = result(tmp_path, name, text.encode())
    windows = text.replace("\n", "\r\n").encode("utf-8-sig")
    assert result(tmp_path, name, windows, upper=True) == clean
    assert result(tmp_path, name, text.rstrip().encode()) == clean
    assert result(tmp_path, name, (text.replace("\n", "  \n") + "\n\n").encode()) == clean


@pytest.mark.parametrize("name", FILES)
def test_as_powershell_redirects_it(name, tmp_path):
    text = FILES[name][0]
    if name.endswith(".json"):
        clean = result(tmp_path, name, text.encode())
        assert result(tmp_path, name, text.encode("utf-16")) == clean
    else:
        with pytest.raises(REFUSALS, match="UTF-8"):
            result(tmp_path, name, text.encode("utf-16"))


@pytest.mark.parametrize("name", [name for name in FILES if name.endswith(".json")])
def test_json_as_it_is_pasted_or_typed(name, tmp_path):
    text = FILES[name][0].rstrip()
    for typed in (f"```json\n{text}\n```", f"// note\n{text}", f"{text[:-1]},}}"):
        with pytest.raises(REFUSALS, match=r"line \d+, column \d+.*trailing commas"):
            result(tmp_path, name, typed.encode())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("615.0", "NaN", r"intrinsics\[0\]: found NaN"),
        ('"table_z": 0.0', '"table_z": "0"', "table_z: found '0'; write a number"),
        ('"wrist":', '"wrst":', "did you mean 'wrist'"),
        ('"scale"', '"scael"', "opening.scael: .* did you mean 'scale'"),
        ('"rotation_as": "rotvec",', "", "rotation_as: missing field"),
        ('"rotvec"', '"quat_xyzw"', "rotation: quat_xyzw has 4 numbers"),
        ("[0, 1, 2]", "[0, 1]", "position.indices: .* 3 whole numbers"),
        ("[0, 1, 2]", "[0, 1, 2.5]", "position.indices: .* 3 whole numbers"),
        ('"7"', '"episode_7"', "names no episode"),
    ],
)
def test_a_mistake_in_a_description_is_placed(old, new, message, tmp_path):
    with pytest.raises(ModelError, match=message):
        result(tmp_path, "pewam.json", FILES["pewam.json"][0].replace(old, new).encode())


def test_a_descriptions_indices_may_be_written_with_a_point(tmp_path):
    text = FILES["pewam.json"][0]
    pointed = text.replace("[0, 1, 2]", "[0.0, 1.0, 2.0]")
    assert "indices=[0, 1, 2]" in result(tmp_path, "pewam.json", pointed.encode())

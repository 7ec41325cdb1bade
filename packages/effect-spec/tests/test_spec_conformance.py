import json
from pathlib import Path

import jsonschema
import pytest

import effect_spec

CASES = Path(__file__).parents[1] / "conformance"
MANIFEST = json.loads((CASES / "manifest.json").read_text())
SCHEMA = jsonschema.Draft202012Validator(effect_spec.schema())


def test_the_schema_is_a_schema():
    SCHEMA.check_schema(SCHEMA.schema)


def test_the_manifest_lists_every_file():
    listed = {case["file"] for case in MANIFEST["valid"] + MANIFEST["invalid"]}
    assert listed == {path.relative_to(CASES).as_posix() for path in CASES.glob("*/*.json")}


@pytest.mark.parametrize("entry", MANIFEST["valid"], ids=lambda entry: entry["file"])
def test_valid(entry):
    program = effect_spec.load(CASES / entry["file"])
    SCHEMA.validate(json.loads((CASES / entry["file"]).read_bytes()))
    SCHEMA.validate(effect_spec.to_dict(program))
    assert effect_spec.loads(effect_spec.dumps(program)) == program
    if expect := entry["expect"]:
        assert program.table_height == expect["table_z"]
        assert [n for n, e in program.entities.items() if e.is_symmetric] == expect["symmetric"]
        tolerances = [program.tolerance(index) for index in range(len(program.stages))]
        assert tolerances == pytest.approx(expect["tolerances"], abs=1e-9)


@pytest.mark.parametrize("entry", MANIFEST["invalid"], ids=lambda entry: entry["file"])
def test_invalid(entry):
    path = CASES / entry["file"]
    with pytest.raises(effect_spec.ProgramError) as caught:
        effect_spec.load(path)
    assert caught.value.place == entry["place"]
    assert str(caught.value).startswith(f"{path}: {entry['place']}")
    if entry["schema_rejects"] is not None:
        assert SCHEMA.is_valid(json.loads(path.read_bytes())) != entry["schema_rejects"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("field-misspelt", "did you mean 'relative_to'"),
        ("version-newer", "upgrade effect-spec"),
        ("version-1-parts", "'parts' is a field of version 2.*says version 1"),
        ("part-far-outside", "0.240 m outside the entity's box"),
        ("keypoints-millimetres", "divide millimetres by 1000"),
        ("keypoints-left-handed", r"left-handed.*4x \+ 2y \+ z"),
        ("keypoints-ring-order", r"4x \+ 2y \+ z"),
        ("terminal-one-corner-moved", "corner 7"),
        ("track-grows", "0.100 x 0.100 x 0.200 m here and 0.100 x 0.100 x 0.100 m"),
        ("track-nan", "NaN"),
        ("entity-unknown", "use one of 'a'"),
        ("not-json", "line 1, column 29"),
        ("not-utf8", "UTF-8"),
    ],
)
def test_an_error_names_the_cause_and_the_fix(name, words):
    with pytest.raises(effect_spec.ProgramError, match=words):
        effect_spec.load(CASES / "invalid" / f"{name}.json")

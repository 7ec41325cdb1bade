from dataclasses import replace
from math import dist

import pytest

import effect_spec
from effect_spec import drawing, edits, summary


def spans(entity):
    """Each part's corners' distances from the box's corners, which no rigid motion changes."""
    return [dist(a, b) for part in entity.parts for a in part.keypoints for b in entity.keypoints]


@pytest.mark.parametrize(
    ("name", "version"),
    [("minimal", 1), ("version-2-defaults", 1), ("estimated", 2), ("parts-tee", 2), ("binding", 2)],
)
def test_the_earliest_version_that_holds_a_program_is_written(case, name, version):
    assert effect_spec.to_dict(case(name))["version"] == version


@pytest.mark.parametrize(
    "edit",
    [
        lambda p: edits.transform(p, (0.3, -0.2, 0.1), 70),
        edits.reverse,
        lambda p: edits.select_stages(edits.chain(p, edits.reverse(p)), [1]),
    ],
)
def test_parts_move_with_their_entity(case, edit):
    mug = edits.turn_terminal(case("parts-mug"), 50)
    before, after = mug.entities["a"], edit(mug).entities["a"]
    assert after.keypoints != before.keypoints
    assert spans(after) == pytest.approx(spans(before), abs=1e-7)
    assert after.parts[1].extensions == {"role": "handle"}


def test_a_chain_keeps_parts_and_doubt_that_only_the_later_program_has(case):
    later = edits.reverse(case("parts-tee"))
    later = replace(later, entities={"a": replace(later.entities["a"], estimated=True)})
    entity = edits.chain(case("minimal"), later).entities["a"]
    assert entity.estimated
    assert spans(entity) == pytest.approx(spans(later.entities["a"]), abs=1e-7)


def test_a_dropped_track_binds_nothing(case):
    assert edits.reverse(case("binding")).stages[0].binding
    assert not edits.drop_track(case("binding")).stages[0].binding


def test_the_summary_and_the_drawing_show_the_new_fields(case):
    assert ", estimated" in summary.describe(case("estimated"))
    assert ", binding" in summary.describe(case("binding"))
    assert "in 2 parts" in summary.describe(case("parts-tee"))
    outlines = [drawing.svg(case(name)).count("<polygon") for name in ("minimal", "parts-tee")]
    assert outlines[1] == 2 * outlines[0]


def test_a_contact_on_a_handle_is_not_outside_its_entity(case):
    on_handle = edits.move_contact(case("parts-mug"), (0.087, 0, -0.02))
    assert summary.warnings(on_handle) == []
    assert "outside" in summary.warnings(edits.move_contact(case("minimal"), (0.087, 0, -0.02)))[0]

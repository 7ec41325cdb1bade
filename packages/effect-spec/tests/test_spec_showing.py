from dataclasses import replace
from xml.etree import ElementTree

import pytest

from effect_spec import drawing, edits, summary, templates

SVG = "{http://www.w3.org/2000/svg}"


def test_the_summary_gives_the_numbers_to_check(cup):
    text = summary.describe(edits.turn_terminal(cup, 45))
    assert "0.080 x 0.080 x 0.090  at (0.500, -0.150, 0.045)" in text
    assert "stage 0: pinch cup, to end on or in saucer" in text
    assert "(0.500, -0.150, 0.045) to (0.500, 0.150, 0.045), turning 45 degrees" in text
    assert "24 frames, 0.460 m long, rising 0.080" in text


def test_likely_mistakes_are_warned_of(cup, case):
    slide = case("slide")
    crooked = replace(slide.stages[0], terminal=slide.entities["b"].keypoints)
    drawer = slide.entities["a"]
    short = replace(drawer, joint=replace(drawer.joint, range=(0.0, 0.5)))
    assert summary.warnings(cup) == summary.warnings(slide) == []
    for program, warning in [
        (edits.move_contact(cup, (0, 0, 0.1)), "stages[0].contact: it is 0.080 m outside 'cup'"),
        (edits.shift_terminal(cup, (0, 0, -0.1)), "'cup' ends 0.100 m below the table"),
        (edits.shift_terminal(cup, (0, 0, 0.05)), "'cup' is let go 0.048 m above anything"),
        (edits.shift_terminal(cup, (0.3, 0, 0.05)), "'cup' is let go 0.050 m above anything"),
        (edits.drop_track(edits.shift_terminal(cup, (0, -0.3, 0))), "'cup' does not move"),
        (replace(slide, stages=(crooked,)), "'a' ends 1.000 m off its slide"),
        (replace(slide, entities={**slide.entities, "a": short}), "range: it is passed by 0.500"),
    ]:
        (found,) = summary.warnings(program)
        assert found.endswith(warning)


def test_names_stay_text():
    name = '</text><script>alert("&")</script>\x1b\uffff茶'
    program = replace(templates.push((0.4, 0), (0.5, 0), entity=name), name=name)
    texts = [text.text for text in ElementTree.fromstring(drawing.svg(program)).iter(SVG + "text")]
    assert texts.count('</text><script>alert("&")</script>\\x1b\\uffff茶') == 3
    assert "<script" not in drawing.html(program)
    assert "\x1b" not in summary.describe(program)


def test_ordinary_invisible_characters_are_left_alone():
    assert summary.printable("a\xa0b\u200dc") == "a\xa0b\u200dc"


def test_the_drawing_is_to_scale():
    program = templates.pick_and_place((0.4, 0), (0.6, 0.1), size=(0.04, 0.02, 0.06))
    above, side = ElementTree.fromstring(drawing.svg(program)).iter(SVG + "g")

    def extent(polygon):
        us, vs = zip(*(map(float, pair.split(",")) for pair in polygon.get("points").split()))
        return min(us), max(us), min(vs), max(vs)

    start, *_, end = map(extent, above.iter(SVG + "polygon"))
    zoom = (end[0] - start[0]) / 0.2
    elevation = extent(side.find(SVG + "polygon"))
    lengths = (
        start[1] - start[0],
        start[3] - start[2],
        start[2] - end[2],
        elevation[3] - elevation[2],
    )
    assert [length / zoom for length in lengths] == pytest.approx([0.04, 0.02, 0.1, 0.06], abs=2e-4)


def test_labels_do_not_cover_each_other(cup):
    crowded = replace(cup, entities={**cup.entities, "twin": cup.entities["saucer"]})
    texts = ElementTree.fromstring(drawing.svg(crowded)).find(SVG + "g").iter(SVG + "text")
    heights = {text.text: float(text.get("y")) for text in texts}
    assert heights["twin"] - heights["saucer"] >= 12


def test_an_image_program_is_shown_in_pixels(case):
    assert "(5, 5) to (410, 10)" in summary.describe(case("image-frame"))
    assert "100 px" in drawing.svg(case("image-frame"))

import hashlib
import json
from collections import Counter

import numpy as np
import pytest
from effect_spec import from_dict
from pewam_bench.pinch import ranges
from pewam_bench.pinch.programs import pinch_document, pinch_seed
from pewam_control.geometry import Box, norm


@pytest.fixture(scope="module")
def documents():
    return [pinch_document(pinch_seed(number)) for number in range(ranges.COUNT)]


@pytest.fixture(scope="module")
def programs(documents):
    return [from_dict(document) for document in documents]


def flat_distance(keypoints, shape, points):
    """From points to an upright entity's footprint, worked out from the keypoints alone."""
    box = Box.of(np.array(keypoints))
    own = box.to_own(points)[..., :2]
    if shape in ("cylinder", "vessel"):
        return np.maximum(norm(own) - box.half[0], 0)
    return norm(np.maximum(np.abs(own) - box.half[:2], 0))


def stages_and_others(programs):
    for program in programs:
        for index, stage in enumerate(program.stages):
            before = program.keypoints_before(index)
            for name, entity in program.entities.items():
                if name != stage.entity:
                    yield stage, np.array(before[name]), entity.shape


def test_the_programs_are_frozen(documents):
    """Published figures refer to these programs. Do not update the digest: add a protocol."""
    digest = hashlib.sha256(json.dumps(documents, sort_keys=True).encode()).hexdigest()
    assert digest[:16] == "8af7393737da9798"
    assert (len(documents), ranges.JITTER, ranges.PUSH) == (200, 0.08, 0.05)


def test_development_programs_come_from_other_seeds():
    seeds = [pinch_seed(n, dev) for n in range(ranges.COUNT) for dev in (False, True)]
    assert len(set(seeds)) == 400


def test_every_kind_of_program_is_well_represented(programs):
    kinds = Counter()
    for program in programs:
        kinds["two stages"] += len(program.stages) == 2
        kinds["from a shelf"] += "shelf0" in program.entities
        kinds.update(
            "fixed obstacle" if entity.fixed else "loose obstacle"
            for name, entity in program.entities.items()
            if name.startswith("obstacle")
        )
        for stage in program.stages:
            kinds[program.entities[stage.entity].shape] += 1
            kinds[(stage.relative_to or "table").rstrip("12")] += 1
    assert kinds.pop("object") >= 5
    assert len(kinds) == 12
    assert min(kinds.values()) >= 20
    assert 40 <= kinds["two stages"] <= 60


def test_a_panda_can_make_every_grasp(programs):
    for stage in (stage for program in programs for stage in program.stages):
        points, track = np.array(stage.contact.points), np.array(stage.track)
        assert norm(points[0] - points[1]) <= 0.0651
        assert track[0, :, 2].max() - points[0, 2] < 0.03
        radius = norm(track.mean(1)[:, :2])
        assert 0.3 <= radius.min() <= radius.max() <= 0.7
        assert np.allclose(track[-1], stage.terminal, atol=2e-5)


def test_the_hand_has_room_at_each_grasp(programs):
    taller = 0
    for stage, other, shape in stages_and_others(programs):
        grasp = np.mean(stage.contact.points, axis=0)
        if other[:, 2].max() > grasp[2]:
            taller += 1
            assert flat_distance(other, shape, grasp) > 0.1099
    assert taller > 100


def test_a_carried_object_clears_everything_near_its_way(programs):
    crossings = 0
    for stage, other, shape in stages_and_others(programs):
        track = np.array(stage.track)
        centres = track.mean(1)
        under_way = np.all([norm((centres - centres[i])[:, :2]) > 0.002 for i in (0, -1)], axis=0)
        near = under_way & (flat_distance(other, shape, centres) < 0.15)
        crossings += near.any()
        assert (track[near][..., 2] > other[:, 2].max() + 0.02).all()
    assert crossings > 200

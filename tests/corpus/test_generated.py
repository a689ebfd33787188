import numpy as np
import pytest
from shapechat.corpus.objects import CorpusError
from shapechat.corpus.synthetic import LABELS, generate
from shapechat.model.checkpoint import DEFAULT_MODEL, read_config


@pytest.fixture(scope="module")
def objects():
    return generate(300, seed=1)


def test_an_object_depends_on_its_seed_and_place_only(objects):
    for again, first in zip(generate(5, seed=1), objects, strict=False):
        assert np.array_equal(again.points, first.points)
    assert not np.array_equal(generate(1, seed=2)[0].points, objects[0].points)
    assert len({o.id for o in objects}) == len({o.family for o in objects}) == len(objects)


def test_clouds_are_normalised(objects):
    points = np.stack([o.points for o in objects])
    assert points.shape[1:] == (2048, 6) and points.dtype == np.float32
    assert np.allclose(points[..., :3].mean(1), 0, atol=1e-4)
    assert np.allclose(np.linalg.norm(points[..., :3], axis=2).max(1), 1, atol=1e-4)
    assert 0 <= points[..., 3:].min() <= points[..., 3:].max() <= 1


def test_members_lie_within_their_boxes(objects):
    assert {p.name for o in objects for p in o.parts} == {"door", "drawer", "lid", "handle", "knob"}
    for item in objects:
        for number, part in enumerate(item.parts, 1):
            xyz = item.points[item.cloud.part == number, :3]
            assert (xyz >= part.box[0] - 1e-4).all() and (xyz <= part.box[1] + 1e-4).all()


def test_every_label_is_built_and_is_a_known_kind(objects):
    assert {o.label for o in objects} == set(LABELS)
    assert set(LABELS) <= set(read_config(DEFAULT_MODEL).tower_config.labels)


def test_labels_can_be_chosen():
    assert {o.label for o in generate(4, labels=["mug", "bowl"])} == {"mug", "bowl"}
    for labels in (["unicorn"], []):
        with pytest.raises(CorpusError):
            generate(1, labels=labels)

import pytest
from shapechat.serve import Grasp, Joint, Measurements, Part, Reply, Usage, wire

HINGE = Joint("revolute", [0, 0, 1], [0.1, 0.2, 0.3])
KNOWN = {
    "parts": [Part("door", [0, 0, 0, 1, 2, 3], 0.0, HINGE), Part("knob", [0] * 6)],
    "units": "mm",
    "measurements": Measurements([1, 2, 3], [3, 2, 1], None, 0.0, [0, 0, 0], 0.0),
    "grasps": [Grasp([[0, 1, 2], [3, 4, 5]], [0, 0, -1], 0.05, 0.7)],
    "notes": ["A note."],
}


@pytest.mark.parametrize("fields", [KNOWN, {"parts": []}])
def test_zero_and_unknown_stay_apart_on_the_wire(fields):
    told = {"answer": "A.", "reasoning": "", "token_ids": [1], "finish_reason": "stop"}
    reply = Reply([], [], "z", usage=Usage(1, 1), **told, **fields)
    event = wire.write_event(reply)
    assert wire.read_event(type(event).FromString(event.SerializeToString())) == reply

"""Reference records about six kinds of object, and a mock judge that can tell them apart."""

import json

import numpy as np
from shapechat.common.reasoning import Steps
from shapechat.corpus.objects import CorpusObject, QuantisedCloud
from shapechat.corpus.records import Record
from shapechat.judge.samples import Sample

_FACTS = {
    "chair": ("four legs and a back", "seats one person", "sit down and lean back"),
    "mug": ("a round wall and a handle", "holds hot drinks", "lift it by the handle and sip"),
    "hammer": ("a heavy head on a shaft", "drives nails", "grip the shaft and swing"),
    "lamp": ("a shade over a bulb", "lights a room", "press the switch"),
    "car": ("four wheels and a cabin", "carries people on roads", "get in and steer"),
    "boot": ("a sole and a tall leg", "keeps a foot dry", "pull it over your foot"),
}
RECORDS = {
    label: Record(
        "What is this for?",
        Steps(f"It is a {label}, with {looks}.", f"It {role}.", f"You {use}."),
        f"This {label} {role}. You {use}.",
    )
    for label, (looks, role, use) in _FACTS.items()
}
SAMPLES = [
    Sample(
        CorpusObject(label, label, label, cloud=QuantisedCloud.of(np.full((4, 6), index / 9))),
        record,
    )
    for index, (label, record) in enumerate(RECORDS.items())
]


def strict_judge(request):
    """Full marks for the reference's own words, and the least for any others."""
    shown = json.loads(request["messages"][1]["content"])
    same = shown.pop("candidate") in shown.values()
    scores = dict.fromkeys(["tru", "comp", "obj", "func", "inter"], 5 if same else 1)
    return scores | {"reason": "<script>alert(1)</script>", "same": same, "cap": 100 * same}

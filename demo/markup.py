"""All that a tab shows, as HTML for each panel and a few values for its script."""

import json
from collections import Counter
from typing import Any

from ..common.reasoning import Steps
from ..common.templates import templates
from ..geometry.usual_sizes import HOW_TO_GIVE_UNITS
from ..geometry.words import length_words, measurement_words
from .backend import Backend
from .conversation import Turn
from .drops import model_names
from .scene import GRASP_COLOR, part_colors
from .subject import Subject
from .visit import Visit

TEMPLATES = templates(__file__)
_PANELS: Any = TEMPLATES.get_template("web/panels.html").module
_STEPS = [name.capitalize() for name in Steps._fields]


def state(visit: Visit, backend: Backend) -> dict[str, Any]:
    subject, status, conversations = visit.subject, backend.status(), visit.conversations
    turns, scene = conversations[-1].turns if conversations else [], None
    running, notice, activity = any(turn.running for turn in turns), visit.notice, ""
    if subject:
        if not (drawing := subject.scene(visit.view)).done():
            activity = "Drawing"
        elif error := drawing.exception():
            notice = notice or f"{subject.upload.name} cannot be drawn: {error}"
        else:
            scene = drawing.result() | {"identity": visit.identity, "boxed": _mentioned(visit)}
    activity = f"Reading {visit.opening}" if visit.opening else activity
    looking = bool(subject and not subject.seen and not subject.problem)
    log = [
        html
        for number, each in enumerate(conversations)
        for html in (
            *([_PANELS.divider(each.file)] if number else []),
            *map(turn_html, each.turns),
        )
    ]
    return {
        "panels": {
            "status": _PANELS.status(status),
            "file": _PANELS.file(subject, model_names(visit.files), visit.picked),
            "caption": _PANELS.caption(visit.view, subject and subject.seen and backend.info),
            "views": _PANELS.views(subject.pictures) if subject else "",
            "facts": facts_html(subject, status.state) if subject else "",
        },
        "notice": notice,
        "activity": activity,
        "log": log,
        "scene": scene,
        "export": _export(visit) if log else "",
        "controls": {
            "up": (subject and subject.up) or "",
            "units": (subject and subject.units) or "",
            "view": visit.view,
            "example": visit.example,
        },
        "enabled": {"stop": running, "retry": bool(turns), "clear": bool(log)},
        "open": subject is not None,
        "busy": bool(running or activity or (looking and status.state == "ready")),
    }


def turn_html(turn: Turn) -> str:
    """Reasoning in any other number of lines than a record's has no names for them."""
    lines = [line for line in turn.reasoning.splitlines() if line.strip()]
    is_named = len(lines) == len(_STEPS) or (len(lines) < len(_STEPS) and not turn.answer)
    return _PANELS.turn(turn, lines, _STEPS if is_named else None)


def facts_html(subject: Subject, server: str) -> str:
    seen, cloud = subject.seen, subject.cloud
    notes = list(cloud.assumed)
    if subject.up or cloud.up != subject.as_read.up:
        chooser = "you" if subject.up else "the model"
        notes[: not subject.up] = [f"{cloud.up.upper()} is up, as {chooser} chose."]
    if seen is None:
        return _PANELS.waiting(subject.problem, server) + _PANELS.read(cloud, notes)
    counts, numbers, colors = (
        Counter(p.name for p in seen.parts),
        Counter(),
        part_colors(seen.parts),
    )
    parts = []
    for part in seen.parts:
        numbers[part.name] += 1
        name = f"{part.name} {numbers[part.name]}" if counts[part.name] > 1 else part.name
        parts.append((name, colors[part.name], part))
    size = seen.measurements.size_m or [0]
    warnings = [note.replace(HOW_TO_GIVE_UNITS, "set the units above") for note in seen.notes]
    return (
        _PANELS.name(seen)
        + _PANELS.measurements(measurement_words(seen.measurements, cloud.upright_size), warnings)
        + _PANELS.handling(
            sorted(enumerate(parts), key=lambda each: each[1][2].name),
            [length_words(grasp.width_m, size) for grasp in seen.grasps],
            GRASP_COLOR,
            has_units=any(size),
        )
        + _PANELS.read(cloud, notes)
    )


def _mentioned(visit: Visit) -> list[int]:
    """The numbers of the parts that the latest reply speaks of."""
    parts = visit.subject.seen.parts if visit.subject and visit.subject.seen else []
    latest = visit.conversations[-1].answered[-1:]
    return [n for turn in latest for n, part in enumerate(parts) if turn.mentions(part.name)]


def _export(visit: Visit) -> str:
    """The tab holds it, so that it can still be saved once the demo has gone."""
    *earlier, current = (conversation.fields() for conversation in visit.conversations)
    return json.dumps(current | {"earlier": earlier}, indent=2, ensure_ascii=False)

"""The page's HTML. `Markup.format` and `Markup.join` escape whatever is not itself `Markup`."""

from collections import Counter
from collections.abc import Iterable, Sequence

from markupsafe import Markup

from ..common.reasoning import Steps
from ..serve import Candidate, ModelInfo, Part
from .scene import part_colors
from .visit import POINTS, Conversation, Turn

_STEPS = [name.capitalize() for name in Steps._fields]
_joined = Markup().join


def _each(template: str, rows: Iterable[Sequence[object]]) -> Markup:
    return _joined(Markup(template).format(*row) for row in rows)


def _hint(text: str) -> Markup:
    return Markup('<p class="hint">{}</p>').format(text)


def header(status: str, *, loading: bool) -> Markup:
    return Markup(
        "<header><h1>shapechat</h1>"
        "<p>Ask what a 3D object is, what it is for and how to use it.</p>"
        '<span role="status">{}{}</span></header>'
    ).format(Markup('<i class="spinner"></i>') if loading else "", status)


def chat(turns: Sequence[Turn]) -> Markup:
    body = _joined(map(_turn, turns)) or _hint("Ask a question, or try one of those below.")
    return Markup('<div class="log" role="log"><div>{}</div></div>').format(body)


def _turn(turn: Turn) -> Markup:
    notes = [
        turn.problem,
        "Cut short at the length limit." * bool(turn.reply and turn.reply.finish_reason != "stop"),
        "Sampled, so it may differ from the model's likeliest reply." * turn.sampled,
    ]
    return Markup(
        '<p class="question">{}</p>'
        '<div class="reply" aria-busy="{}">{}<p class="answer">{}</p>{}</div>'
    ).format(
        turn.question,
        "true" if turn.running else "false",
        _reasoning(turn),
        turn.answer,
        _joined(map(_hint, filter(None, notes))),
    )


def _reasoning(turn: Turn) -> Markup:
    """A fold, open until the answer starts. Reasoning in any other number of lines has no names."""
    lines = [line for line in turn.reasoning.splitlines() if line.strip()]
    if not lines:
        return Markup()
    if len(lines) == len(_STEPS) or (len(lines) < len(_STEPS) and not turn.answer):
        steps = _each("<dt>{}</dt><dd>{}</dd>", zip(_STEPS, lines, strict=False))
        body = Markup("<dl>{}</dl>").format(steps)
    else:
        body = _each("<p>{}</p>", zip(lines))
    return Markup("<details{}><summary>Reasoning</summary>{}</details>").format(
        "" if turn.answer else " open", body
    )


def legend(parts: Sequence[Part]) -> Markup:
    counts = Counter(part.name for part in parts)
    return _each(
        '<span class="key"><i style="border-color: rgb{}"></i>{}</span>',
        (
            (color, name if counts[name] == 1 else f"{name} \N{MULTIPLICATION SIGN} {counts[name]}")
            for name, color in part_colors(parts).items()
        ),
    )


def caption(view: str, info: ModelInfo) -> Markup:
    if view == POINTS:
        return _hint(f"The {info.points:,} points that the model is given.")
    return _hint(
        f"{info.groups:,} patches of {info.group_size} points, from the first "
        f"{info.view_points:,}. Centres are black, and grey points are in no patch."
    )


def facts(conversation: Conversation | None) -> Markup:
    """What was read and assumed."""
    if conversation is None:
        return Markup("<h2>The file</h2>") + _hint("Pick an example, or upload a 3D file.")
    cloud, upload = conversation.cloud, conversation.upload
    sides = (float(f"{side:.3g}") for side in cloud.upright_size)
    size = " \N{MULTIPLICATION SIGN} ".join(f"{side:,g}" for side in sides)
    lines = [
        f"{cloud.read:,} {'triangles' if cloud.kind == 'mesh' else 'points'}"
        + f", {cloud.dropped:,} dropped" * bool(cloud.dropped),
        f"{size} in the file's units",
        *([f"{cloud.up.upper()} is up, as you chose."] if conversation.up else []),
        *([f"{cloud.up.upper()} is up, as the model chose."] if conversation.chosen_up else []),
        *cloud.assumed,
    ]
    return Markup("<h2>{}</h2>{}").format(upload.name, _each("<p>{}</p>", zip(lines)))


def candidates(ranked: Sequence[Candidate] | None, tags: Sequence[str] = ()) -> Markup:
    """None stands for no reply yet."""
    rows = _each(
        '<li><span>{0}</span><i><i style="width: {1:.1%}"></i></i><span>{1:.0%}</span></li>',
        ((candidate.label, candidate.probability) for candidate in ranked or ()),
    )
    absent = "They come with the first answer." if ranked is None else "This model ranks none."
    body = Markup("<ol>{}</ol>").format(rows) if rows else _hint(absent)
    return Markup("<h2>Candidates</h2>") + body + (_hint(", ".join(tags)) if tags else "")

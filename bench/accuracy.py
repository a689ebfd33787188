"""How well the model names and describes objects by unseen authors: `python -m bench.accuracy`."""

import argparse
import asyncio
import re
from contextlib import closing

import numpy as np
from scipy.spatial import ConvexHull
from shapechat.corpus.appearance import measure_appearance
from shapechat.corpus.shards import read_synonyms
from shapechat.corpus.templates.kinds import read_table
from shapechat.judge.cases import mention
from shapechat.serve import Options
from shapechat.serve.chat import ChatService
from shapechat.shapes.colors import COLORS, PLAIN
from shapechat.shapes.frames import TO_Z_UP

from .objects import common_labels, corpus_folder, objects, share, source


def tipped(points, rng):
    axis = rng.choice([axis for axis in TO_Z_UP if axis != "z"])
    return np.hstack([points[:, :3] @ TO_Z_UP[axis], points[:, 3:]])


def scanned(points, rng):
    """Katz's hidden point removal, which training does not use, with noise of 1% of the radius."""
    turn, rise = rng.uniform(0, 2 * np.pi), np.radians(30)
    rays = points[:, :3] - 3 * np.array([np.cos(turn), np.sin(turn), np.tan(rise)])
    lengths = np.linalg.norm(rays, axis=1, keepdims=True)
    flipped = rays * (200 * lengths.max() / lengths - 1)
    hull = ConvexHull(np.vstack([flipped, np.zeros(3)]), qhull_options="QJ").vertices
    seen = points[hull[hull < len(points)]].copy()
    seen[:, :3] += rng.normal(0, 0.01, (len(seen), 3))
    return seen


CONDITIONS = {
    "Without colour": lambda points, rng: points[:, :3],
    "At 1,024 points": lambda points, rng: points[:1024],
    "With another axis up": tipped,
    "A one-sided noisy scan": scanned,
}


def nonsense(items, rng):
    """Twenty clouds of noise, and twenty rooms of furniture with a floor and two walls."""
    for number in range(20):
        draw = [rng.random, rng.standard_normal][number % 2]
        yield np.hstack([draw((2048, 3)), rng.random((2048, 3))])[:, : 3 + 3 * (number < 10)]
    for _ in range(20):
        shell = rng.random((3, 4000, 3)) * [6, 5, 2.6] * (1 - np.eye(3))[:, None]
        pieces = [items[i].points[:, :3] * 0.8 for i in rng.choice(len(items), 6)]
        pieces = [p + [*rng.uniform(1, 4, 2), -p[:, 2].min()] for p in pieces]  # noqa: RUF005
        yield np.concatenate([*shell, *pieces])


def claims(reasoning, appearance):
    """For each trait that the first step states, whether the measured look agrees."""
    step, words = reasoning.split(".")[0], read_table("phrases.toml")
    color = re.search(rf"mostly ({'|'.join(COLORS)})", step)
    return {
        "Main colour": (color[1] if color else PLAIN) == appearance.color,
        "Proportions": f" {appearance.form} " in step,
        "Base or number of legs": words["base"].get(appearance.base, f"with {appearance.base} ")
        in step,
        "Top": words["top"][appearance.top] in step,
    }


async def ask_all(service, sources):
    return await asyncio.gather(*(service.ask(s, "What is this?", Options()) for s in sources))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    arguments = parser.parse_args()
    items, rng = objects(arguments.split), np.random.default_rng(0)
    synonyms, common = read_synonyms(corpus_folder()), common_labels()
    kept = np.array([item.label in common for item in items])

    def right(names):
        pairs = zip(names, items, strict=True)
        return np.array([name in synonyms.get(item.label, [item.label]) for name, item in pairs])

    def row(title, names):
        exact = np.array([name == item.label for name, item in zip(names, items, strict=True)])
        cells = right(names)[kept], exact[kept], right(names)
        print(f"| {title} | {' | '.join(map(share, cells))} |")

    with closing(ChatService(arguments.model, dtype=arguments.dtype)) as service:

        def best(points, labels=()):
            return service.perception.observe(service.perception.encode(points), labels)[
                0
            ].candidates[0]

        replies = asyncio.run(ask_all(service, map(source, items)))
        label = mention(service.info.labels)
        said = [
            found and found[1] for found in (label.search(r.answer.split(".")[0]) for r in replies)
        ]
        first = [reply.candidates[0].label for reply in replies]
        print("| Named by | Common labels | The same, exact | All labels |\n|---|---|---|---|")
        row("The answer's first sentence", said)
        row("The best candidate, which a template would name", first)
        row(
            "The same, ranking common labels only",
            [best(source(i), sorted(common)).label for i in items],
        )
        # The question is always the same and decoding is greedy, so handing each object another's
        # cloud gives it exactly that other's reply.
        row("The answer, clouds shuffled", said[1:] + said[:1])
        for title, change in CONDITIONS.items():
            row(title, [best(change(source(item), rng)).label for item in items])
        junk = asyncio.run(ask_all(service, nonsense(items, rng)))

    threshold = service.config.tower_config.sure_probability
    chances = np.array([reply.candidates[0].probability for reply in replies])
    sure, hedged = chances >= threshold, np.array(["not sure" in reply.answer for reply in replies])
    figures = {
        f"Best candidate at {threshold} or more": sure[kept],
        "Right, among those": right(first)[sure & kept],
        "Right, among the rest": right(first)[~sure & kept],
        f"Answers that hedge, under {threshold}": hedged[~sure],
        "Answers that hedge, above": hedged[sure],
        "Right, among answers that do not hedge": right(said)[~hedged & kept],
        "Answer names the best candidate": [a == b for a, b in zip(said, first, strict=True)],
        "Noise or a room gets a confident candidate": [
            r.candidates[0].probability >= threshold for r in junk
        ],
        "Noise or a room gets an answer without a hedge": [
            "not sure" not in r.answer for r in junk
        ],
    }
    appearances = (measure_appearance(item.points, item.has_color) for item in items)
    checked = [
        claims(reply.reasoning, appearance)
        for reply, appearance in zip(replies, appearances, strict=True)
    ]
    figures |= {trait: [each[trait] for each in checked] for trait in checked[0]}
    figures["Main colour"] = [
        c["Main colour"] for c, i in zip(checked, items, strict=True) if i.has_color
    ]
    print("\n| What | Share |\n|---|---|")
    for title, flags in figures.items():
        print(f"| {title} | {share(flags)} |")
    print(f"\nMean probability {chances[kept].mean():.1%}; {service.info.dtype}")


if __name__ == "__main__":
    main()

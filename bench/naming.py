"""How well the model names meshes, in each form that users send: `python -m bench.naming`.

It reads `objects/` under SHAPECHAT_DATA: meshes, and an `index.jsonl` of their labels and splits.
"""

import argparse
import asyncio
import json
import time
from contextlib import closing

import numpy as np
import torch
from shapechat.corpus.shards import read_synonyms
from shapechat.judge.cases import mention
from shapechat.judge.offline import named_label
from shapechat.serve import Options
from shapechat.serve.chat import ChatService

from .conditions import CONDITIONS
from .objects import corpus_folder, share


@torch.inference_mode()
def name(perception, source):
    """By views and points together, with the probability; and by each of them alone."""
    encoding = perception.encode(source)
    best, (queries, views) = perception.observe(encoding)[0].candidates[0], encoding.evidence
    tower = perception._tower
    points = tower.config.labels[tower.head.best(queries).indices]
    seen = points
    if views:
        chances = tower.view_head.probabilities(views.embeddings, tower.view_head.own).mean(0)
        seen = perception.kinds[chances[: len(perception.kinds)].argmax()]
    return encoding, best.probability, (best.label, seen, points)


async def answers(service, encodings):
    options, labels = Options(max_tokens=24, reasoning=False), mention(service.info.labels)
    replies = await asyncio.gather(*(service.ask(e, "What is this?", options) for e in encodings))
    return [named_label(reply.answer.split(".")[0], labels) for reply in replies]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--every", type=int, default=1, help="take one object in this many")
    parser.add_argument("--only", type=int, nargs="+", help="these rows, counted from 0")
    arguments, folder = parser.parse_args(), corpus_folder().with_name("objects")
    rows = map(json.loads, (folder / "index.jsonl").read_text().splitlines())
    rows = [row for row in rows if row["split"] == arguments.split][:: arguments.every]
    synonyms = read_synonyms(corpus_folder())

    def right(names):
        pairs = zip(names, rows, strict=True)
        return np.array([name in synonyms.get(row["label"], [row["label"]]) for name, row in pairs])

    print("| Input | Both | Views | Points | Up is right | At 0.7 or more | Right, of those | s |")
    with closing(ChatService(arguments.model)) as service:
        meshes = None
        for number, (title, condition) in enumerate(CONDITIONS.items()):
            if arguments.only and number not in arguments.only:
                continue
            rng, found, seconds = np.random.default_rng(0), [], []
            for row in rows:
                source, started = condition(folder / row["file"], rng), time.perf_counter()
                found.append(name(service.perception, source))
                seconds.append(time.perf_counter() - started)
            encodings, chances, names = zip(*found, strict=True)
            both, *alone = zip(*names, strict=True)
            sure, upright = np.array(chances) >= 0.7, [each.up == "y" for each in encodings]
            cells = [*map(right, (both, *alone)), [] if "orientation" in title else upright]
            cells = map(share, [*cells, sure, right(both)[sure]])
            print(f"| {title} | {' | '.join(cells)} | {np.median(seconds):.2f} |", flush=True)
            if meshes:
                print(f"  The same name as the mesh: {share(np.array(both) == meshes)}")
            elif number == 0:
                meshes, said = both, asyncio.run(answers(service, encodings))
                print(f"  Shuffled: {share(right(both[1:] + both[:1]))}")
                print(f"  The answer's first sentence: {share(right(said))}")
                print(f"  It is the best candidate: {share(np.array(said) == both)}")
                print(
                    "  Wrong:",
                    *(
                        f"{r['label']}: {n},"
                        for r, n, ok in zip(rows, both, right(both), strict=True)
                        if not ok
                    ),
                )


if __name__ == "__main__":
    main()

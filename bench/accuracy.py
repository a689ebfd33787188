"""How often the model names objects by authors it never saw: `python -m bench.accuracy`."""

import argparse
import asyncio
import json
import re
import tempfile
from contextlib import closing

import numpy as np
from scipy.stats import binomtest
from shapechat.serve import Options
from shapechat.serve.chat import ChatService

from .objects import corpus_folder, objects, save


def named(reply, labels):
    """The label in the answer's first sentence: the longest, so "desk lamp" is no desk."""
    sentence = reply.answer.split(".")[0]
    found = (label for label in labels if re.search(rf"\b{re.escape(label)}\b", sentence))
    return max(found, key=len, default=None)


async def ask_all(service, paths):
    return await asyncio.gather(*(service.ask(path, "What is this?", Options()) for path in paths))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--split", choices=["test", "train"], default="test")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--show", type=int, default=0, help="print this many replies")
    arguments = parser.parse_args()
    items = objects(arguments.split)[: arguments.limit]
    with (
        closing(ChatService(arguments.model, dtype=arguments.dtype)) as service,
        tempfile.TemporaryDirectory() as folder,
    ):
        replies = asyncio.run(ask_all(service, save(items, folder)))
    for item, reply in list(zip(items, replies, strict=True))[: arguments.show]:
        print(f"[{item.label}] {reply.reasoning}\n=> {reply.answer}\n")

    groups = json.loads((corpus_folder() / "synonyms.json").read_text())
    meaning = {label: group[0] for group in groups for label in group}
    names = [named(reply, service.info.labels) for reply in replies]
    # The question is always the same and decoding is greedy, so handing each object another's
    # cloud gives it exactly that other's reply.
    labels = [item.label for item in items]
    answers = list(zip(names, labels, strict=True))
    plain = [pair for pair, r in zip(answers, replies, strict=True) if "not sure" not in r.answer]
    rows = {
        "The answer's first sentence": answers,
        f"The same, for the {len(plain)} that do not hedge": plain,
        "The best candidate": [
            (r.candidates[0].label, b) for r, b in zip(replies, labels, strict=True)
        ],
        "The answer, clouds shuffled": list(zip(names[1:] + names[:1], labels, strict=True)),
    }
    print(f"{len(items)} {arguments.split} objects, {service.info.dtype}\n")
    print("| Named by | Exact label | With synonyms |\n|---|---|---|")
    for title, pairs in rows.items():
        cells = []
        for same in {}, meaning:
            right = sum(same.get(a, a) == same.get(b, b) for a, b in pairs)
            low, high = np.array(binomtest(right, len(pairs)).proportion_ci(method="wilson")) * 100
            cells.append(f"{right / len(pairs):.1%} ({low:.0f} to {high:.0f})")
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

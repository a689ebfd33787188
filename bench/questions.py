"""How well questions by other writers are answered: `python -m bench.questions --out FOLDER`.

It reads `objects/questions.jsonl` under SHAPECHAT_DATA, or `--questions`, such as
bench/child_safety.jsonl. A pair is one yes-or-no
question about two objects, and is right only if both verdicts are. Each row's answers are written
to FOLDER, where they can be read, and are not asked for again.
"""

import argparse
import asyncio
import json
import re
from collections import defaultdict
from contextlib import closing
from functools import cache
from pathlib import Path

from shapechat.serve import Options
from shapechat.serve.chat import ChatService

from .objects import corpus_folder, share

CONSTANT = "Yes, it is a useful everyday object."


def is_right(row):
    answer = row["answer"].lower()
    if "expect" in row:
        return re.findall(r"\b(?:yes|no)\b", answer)[:1] == [row["expect"]]
    has_any, has_none = (
        any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", answer) for word in row.get(key, ()))
        for key in ("any", "none")
    )
    return has_any and not has_none


def scores(rows):
    groups = defaultdict(lambda: defaultdict(list))
    for number, row in enumerate(rows):
        for name in ["pairs"] * ("pair" in row) + [row["category"]]:
            if "expect" in row or "any" in row:
                groups[name][row.get("pair", (number,))].append(is_right(row))
    return {name: [all(each) for each in group.values()] for name, group in groups.items()}


class Rows:
    """Each public method answers all the questions in one way."""

    def __init__(self, service, folder, runner):
        self._service, self._runner, perception = service, runner, service.perception
        self._path = lambda row: folder / row["file"]
        self._encode = cache(perception.encode)
        self._tell, self._tower = perception.tell, service.config.tower_config
        if describer := perception._describer:
            glance, glances = describer.glance, {}

            def remembered(sight, questions):
                if (key := (id(sight), *questions)) not in glances:
                    glances[key] = glance(sight, questions)
                return glances[key]

            describer.glance = remembered

    def model(self, rows):
        return self._ask(rows, map(self._encoding, rows))

    def shuffled_objects(self, rows):
        return self._ask(rows, self._strangers(rows))

    def other_point_tokens(self, rows):
        return self._ask(rows, self._swapped(rows, slice(-self._tower.view_tokens)))

    def without_views(self, rows):
        """Another object's view tokens, and no description, printed text or glance."""
        encodings = self._swapped(rows, slice(-self._tower.view_tokens, None))
        return self._ask(rows, [each._replace(sight=None) for each in encodings])

    def without_text(self, rows):
        return self._ask(rows, map(self._encoding, rows), lambda *_: {})

    def without_reasoning(self, rows):
        return self._ask(rows, map(self._encoding, rows), reasoning=False)

    def describer_alone(self, rows):
        """The untuned vision-language model, on the view that it sees for the decoder."""
        model, answers = self._service.perception._describer.model, []
        for row in rows:
            asked = [(self._encoding(row).sight.tokens, [row["question"]])]
            answers += model.ask(asked, 64 if row["category"] == "open" else 16)
        return [{"answer": each.text} for each in answers]

    def constant(self, rows):
        return [{"answer": CONSTANT}] * len(rows)

    def _encoding(self, row):
        return self._encode(self._path(row))

    def _strangers(self, rows):
        files = sorted({row["file"] for row in rows})
        other = dict(zip(files, files[len(files) // 2 :] + files, strict=False))
        return [self._encoding({"file": other[row["file"]]}) for row in rows]

    def _swapped(self, rows, tokens):
        for own, stranger in zip(map(self._encoding, rows), self._strangers(rows), strict=True):
            prefix = own.prefix.clone()
            prefix[tokens] = stranger.prefix[tokens]
            yield own._replace(prefix=prefix)

    def _ask(self, rows, encodings, tell=None, **settings):
        # All is told first, so that the image models and the decoder do not fight for the cores.
        asked = [(each, row["question"]) for each, row in zip(encodings, rows, strict=True)]
        told = {(id(e), question): (tell or self._tell)(e, question) for e, question in asked}
        self._service.perception.tell = lambda encoding, question, *_: told[id(encoding), question]
        options = Options(max_tokens=160, **settings)

        async def ask_all():
            return await asyncio.gather(*(self._service.ask(*each, options) for each in asked))

        return [
            {"kind": r.candidates[0].label, "reasoning": r.reasoning, "answer": r.answer}
            for r in self._runner.run(ask_all())
        ]


def main():
    every = [name for name in vars(Rows) if name[0] != "_"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--questions", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/questions"))
    parser.add_argument("--rows", nargs="+", choices=every, default=every)
    arguments, folder = parser.parse_args(), corpus_folder().with_name("objects")
    lines = (arguments.questions or folder / "questions.jsonl").read_bytes().splitlines()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with (
        closing(ChatService(arguments.model, dtype=arguments.dtype)) as service,
        asyncio.Runner() as runner,
    ):
        ways = Rows(service, folder, runner)
        for name in arguments.rows:
            if not (path := arguments.out / f"{name}.jsonl").exists():
                rows = list(map(json.loads, lines))
                if name not in ("model", "describer_alone", "constant"):
                    rows = [row for row in rows if row["category"] != "open"]
                answers = zip(rows, getattr(ways, name)(rows), strict=True)
                path.write_text("".join(json.dumps(row | told) + "\n" for row, told in answers))
            found = scores(list(map(json.loads, path.read_bytes().splitlines())))
            print(
                name,
                *(f"{key}: {share(flags)}" for key, flags in found.items()),
                sep="\n  ",
                flush=True,
            )


if __name__ == "__main__":
    main()

"""Whether unseen questions are answered to the point: `python -m bench.conversation`."""

import argparse
import asyncio
import re
import tomllib
from contextlib import closing
from pathlib import Path

from shapechat.corpus.templates.kinds import known_kinds
from shapechat.model.prompt import size_words
from shapechat.serve import Options
from shapechat.serve.chat import ChatService

from .objects import objects, share, source

MATTERS = tomllib.loads(Path(__file__).with_name("questions.toml").read_text(encoding="utf-8"))


async def converse(service, item, matter, question, follows):
    """The answer, and whether it is to the point for the object that the model takes it for."""
    opening = await service.ask(source(item), "What is this?", Options())
    history = [("What is this?", opening.answer)] * follows
    reply = await service.ask(source(item), question, Options(history=history))
    label = opening.candidates[0].label
    fields = known_kinds()[label].facts | {"label": label}
    fields["height"] = size_words(service.perception.encode(source(item)).size)[2]
    fields = {name: re.escape(value) for name, value in fields.items()}
    expected, forbidden = (
        re.search(MATTERS[matter].get(rule, "$^").format_map(fields), reply.answer, re.IGNORECASE)
        for rule in ("expects", "forbids")
    )
    return opening.answer, reply.answer, bool(expected and not forbidden)


async def converse_all(service, cases):
    return await asyncio.gather(*(converse(service, *case) for case in cases))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    asked = [(name, question) for name in MATTERS for question in MATTERS[name]["questions"]]
    pairs = enumerate(zip(objects("test"), asked, strict=False))
    cases = [(item, matter, question, number % 2) for number, (item, (matter, question)) in pairs]
    with closing(ChatService(parser.parse_args().model)) as service:
        results = asyncio.run(converse_all(service, cases))
    for (item, _, question, follows), (opening, answer, apt) in zip(cases, results, strict=True):
        before = f"{opening.split('.')[0]}. > " * follows
        print(f"{'+' if apt else '-'} [{item.label}] {before}{question} > {answer}")
    for name in MATTERS:
        flags = [apt for case, (*_, apt) in zip(cases, results, strict=True) if case[1] == name]
        print(f"{name}: {sum(flags)} of {len(flags)}")
    print("To the point:", share([apt for *_, apt in results]))


if __name__ == "__main__":
    main()

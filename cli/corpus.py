"""The `corpus` commands, and the endpoint arguments that `eval` shares with them."""

import argparse
import math
import os
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from .arguments import UP, Commands, picked, port, words

if TYPE_CHECKING:
    from ..corpus.build import Dataset
    from ..corpus.endpoint import Endpoint

ENDPOINT_KEY = "SHAPECHAT_ENDPOINT_KEY"
_MOST_LINES = 10


def number(kind: type, least: float, most: float = math.inf) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if least <= (value := kind(text)) <= most and value != math.inf:
                return value
        except ValueError:
            pass
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise argparse.ArgumentTypeError(f"{text} is not a{' whole' * (kind is int)} number {span}")

    return parse


def _question(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return text


ENDPOINT, SEED, _NEW = (argparse.ArgumentParser(add_help=False) for _ in range(3))
_add = ENDPOINT.add_argument_group("the language model's endpoint").add_argument
_add("--endpoint", metavar="URL", help="OpenAI-compatible, such as http://127.0.0.1:8000/v1")
_add("--endpoint-model", metavar="NAME", help="the model to ask there")
_add("--key-variable", metavar="NAME", help=f"holds the key (default: {ENDPOINT_KEY})")
_add("--concurrency", type=number(int, 1, 1000), default=4, help="requests at once (default: 4)")
_add("--per-minute", type=number(float, 0.01), help="the most requests a minute")
_add("--timeout", type=number(float, 0.01), default=120, help="seconds a request (default: 120)")
_add("--retries", type=number(int, 0), default=5, help="for a busy or silent server (default: 5)")
_add("--reply-tokens", type=number(int, 1), default=1024, help="the longest reply (default: 1024)")
_add("--cache", type=Path, metavar="FILE", help="for replies (default: CORPUS/replies.sqlite)")
SEED.add_argument("--seed", type=number(int, 0), default=0)
_NEW.add_argument("--out", type=Path, required=True, metavar="CORPUS", help="a new folder")
_NEW.add_argument("--points", type=number(int, 64, 10**6), default=10_000, help="default: 10000")
_NEW.add_argument("--view-size", type=number(int, 16, 1024), default=224, help="default: 224")
_NEW.add_argument("--no-views", action="store_false", dest="views", help="keep no pictures")


def open_endpoint(arguments: Namespace) -> "Endpoint":
    from ..corpus.endpoint import Endpoint

    if not (arguments.endpoint and arguments.endpoint_model):
        raise ValueError("Name the language model with both --endpoint and --endpoint-model.")
    key = os.environ.get(arguments.key_variable or ENDPOINT_KEY, "").strip()
    if arguments.key_variable and not key:
        raise ValueError("The environment variable that --key-variable names is not set.")
    limits = picked(arguments, "concurrency", "per_minute", "timeout", "retries", "reply_tokens")
    cache = arguments.cache or arguments.corpus / "replies.sqlite"
    return Endpoint(arguments.endpoint, arguments.endpoint_model, cache, key, **limits)


def describe_usage(endpoint: "Endpoint") -> str:
    usage = endpoint.usage
    return (
        f"Requests sent: {usage['requests']:,}; tokens: {usage['tokens']:,}; "
        f"replies from the cache: {usage['cached']:,}."
    )


def _build(arguments: Namespace, find: Callable[[], "Dataset"]) -> None:
    from ..common.atomic import check_new
    from ..corpus.build import SKIPPED_FILE, build_corpus
    from ..corpus.splits import SPLITS

    check_new(arguments.out)
    built = build_corpus(
        find(), arguments.out, **picked(arguments, "points", "seed", "views", "view_size")
    )
    for line in built.skipped[:_MOST_LINES]:
        print(line, file=sys.stderr)
    if (more := len(built.skipped) - _MOST_LINES) > 0:
        print(f"{arguments.out / SKIPPED_FILE} lists {more:,} more.", file=sys.stderr)
    splits = ", ".join(f"{built.objects[split]:,} {split}" for split in SPLITS)
    print(f"{arguments.out} has {splits} objects, and {built.records:,} records.")


def build(arguments: Namespace) -> None:
    """Make a corpus from a folder of 3D files."""
    from ..corpus.importers.folder import folder_dataset

    settings = picked(arguments, "label_from", "up")
    _build(arguments, lambda: folder_dataset(arguments.folder, arguments.labels, **settings))


def instructions(arguments: Namespace) -> None:
    """PointLLM's or ShapeLLM's instruction JSON, with or without <think>."""
    from ..corpus.importers.instructions import instruction_dataset

    settings = picked(arguments, "test", "unmarked", "up")
    _build(arguments, lambda: instruction_dataset(arguments.clouds, arguments.json, **settings))


def cap3d(arguments: Namespace) -> None:
    """Cap3D's clouds and captions."""
    from ..corpus.importers.cap3d import cap3d_dataset

    _build(arguments, lambda: cap3d_dataset(arguments.clouds, arguments.captions, up=arguments.up))


def gapartnet(arguments: Namespace) -> None:
    """GAPartNet's assets, with their parts."""
    from ..corpus.importers.gapartnet import gapartnet_dataset

    _build(arguments, lambda: gapartnet_dataset(arguments.folder))


def listing(arguments: Namespace) -> None:
    """JSON Lines that list 3D files with their conversations."""
    from ..corpus.importers.listing import listing_dataset

    _build(arguments, lambda: listing_dataset(arguments.folder, arguments.jsonl))


def compose(arguments: Namespace) -> None:
    """Copy a labelled corpus into splits, with records of names and measurements."""
    from ..corpus.compose import compose_corpus

    settings = picked(arguments, "test_shards", "generated", "seed")
    counts = compose_corpus(arguments.corpus, arguments.out, **settings)
    splits = ", ".join(f"{count:,} {split}" for split, count in counts.items())
    print(f"{arguments.out} has {splits} objects.")


def annotate(arguments: Namespace) -> None:
    """Have a language model write three steps and a conclusion for each object."""
    from ..corpus.annotate.run import annotate_corpus

    endpoint = open_endpoint(arguments)
    settings = picked(arguments, "split", "questions", "per_object", "views", "limit")
    outcome = annotate_corpus(arguments.corpus, endpoint, **settings)
    print(f"Records written: {outcome.written:,}; there already: {outcome.already:,}.")
    print(describe_usage(endpoint))
    for failure, count in outcome.failures.most_common(_MOST_LINES):
        print(f"{count:,} {failure.kind}: {failure.cause}.", file=sys.stderr)
    if outcome.unknown:
        unknown = f"Objects without a label, caption or parts ({outcome.unknown:,}) need --views."
        if not (outcome.written or outcome.already or outcome.failures):
            raise ValueError(unknown)
        print(unknown, file=sys.stderr)
    if failed := outcome.failures.total():
        raise ValueError(f"{failed:,} of the records failed; run the command again to retry them.")


def review(arguments: Namespace) -> None:
    """Accept, edit or reject a sample of the records in a browser."""
    from ..corpus.review.session import Review

    sample = Review(arguments.corpus, **picked(arguments, "share", "seed", "split"))
    from ..corpus.review.page import run_review

    run_review(sample, arguments.port)


def status(arguments: Namespace) -> None:
    """Count a corpus's objects, records and reviews."""
    from ..corpus.shards import Shard, shard_splits
    from ..corpus.store import DECISIONS, SUBSETS, read_records, read_reviews

    corpus, columns = arguments.corpus, ("objects", *SUBSETS, *DECISIONS)
    splits: dict[str, Counter[str | None]] = {}
    for shard, split in shard_splits(corpus).items():
        counts = splits.setdefault(split, Counter())
        counts["objects"] += len(Shard(corpus, shard))
        kept, reviews = read_records(corpus, shard), read_reviews(corpus, shard).values()
        counts.update(stored.subset for stored in kept)
        # A turn that follows a rejected one is not kept, whatever its own review.
        counts.update({stored.key: stored.review for stored in kept if stored.review}.values())
        counts["rejected"] += sum(stored.review == "rejected" for stored in reviews)
    print(" " * 12 + "".join(f"{name:>11}" for name in columns))
    for split, counts in splits.items():
        print(f"{split:12}" + "".join(f"{counts[name]:11,}" for name in columns))


def register(commands: Commands) -> None:
    corpus = commands.group("corpus", "Build, annotate and review training data.")
    add = corpus.add(build, _NEW, UP, SEED)
    add("folder", type=Path)
    add("--labels", type=Path, metavar="TABLE", help="CSV or JSONL: file, label, caption, ...")
    add(
        "--label-from",
        choices=["folder", "name", "none"],
        default="folder",
        help="where the table gives none: the first subfolder (default), or the file's name",
    )

    add = corpus.add(compose, SEED)
    add("corpus", type=Path)
    add("--out", type=Path, required=True, metavar="CORPUS", help="a new folder")
    add("--test-shards", type=words, default=[], help="as a,b,c, if it has no splits of its own")
    add("--generated", type=number(int, 0), default=0, help="objects to build and add (default: 0)")

    importers = corpus.group("import", "Make a corpus from a public dataset.")
    add = importers.add(instructions, _NEW, UP, SEED)
    add("clouds", type=Path, help="the folder of clouds that the records name")
    add("json", type=Path, nargs="+")
    add("--test", type=Path, action="append", default=[], metavar="JSON", help="the test split")
    add("--unmarked", action="store_true", help="all but a reply's last paragraph is reasoning")
    add = importers.add(cap3d, _NEW, UP, SEED)
    add("clouds", type=Path, help="a folder of UID.ply or UID.pt")
    add("captions", type=Path, help="such as Cap3D_automated_Objaverse.csv")
    importers.add(gapartnet, _NEW, SEED)("folder", type=Path)
    add = importers.add(listing, _NEW, SEED)
    add("folder", type=Path, help="holds the files")
    add("jsonl", type=Path, nargs="+")

    add = corpus.add(annotate, ENDPOINT)
    add("corpus", type=Path)
    add("--split", help="only train, validation or test")
    add("--views", type=number(int, 0, 16), default=0, help="pictures to send (default: none)")
    add("--per-object", type=number(int, 1, 6), default=1, help="questions (default: 1)")
    add(
        "--question",
        type=_question,
        action="append",
        default=[],
        dest="questions",
        metavar="TEXT",
        help="ask this, in place of the built-in whole-object questions; may be repeated",
    )
    add("--limit", type=number(int, 1), help="ask for no more records than this")

    add = corpus.add(review, SEED)
    add("corpus", type=Path)
    add("--split", help="only train, validation or test")
    add("--share", type=number(float, 0.0001, 1), default=0.2, help="to review (default: 0.2)")
    add("--port", type=port, default=7861)

    corpus.add(status)("corpus", type=Path)

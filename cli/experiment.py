"""The `experiment` command."""

import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from ..common.atomic import replace_text
from ..serve.messages import DEFAULT_MAX_TOKENS, Options
from .arguments import DTYPE, Commands
from .corpus import ENDPOINT, SEED, number
from .judge import open_judge
from .loading import hide_loading_bars, open_service

TABLE_FILE = "results.md"


def experiment(arguments: Namespace) -> None:
    """Train and score each style of reasoning, and transfer between whole objects and parts."""
    from ..judge.check import check_judge
    from ..judge.experiment import Test, read_tests, run_experiment, tabulate
    from ..train.recipe import read_recipe

    hide_loading_bars()
    recipe = read_recipe(arguments.recipe)
    recipes = [replace(recipe, decoder=name) for name in arguments.decoder] or [recipe]
    tests = read_tests(arguments.corpus, arguments.limit, arguments.seed)
    judge, _ = open_judge(arguments)
    check = check_judge(judge, tests[Test("test", "whole")][:20], arguments.seed)
    sections = [f"Judged by {judge.name}. Judge check: {check.result}.\n"]
    for each in recipes:
        name = each.decoder or str(each.start)
        scores = run_experiment(
            each,
            arguments.corpus,
            arguments.out / re.sub(r"[^\w-]+", "_", name),
            tests,
            judge,
            Options(max_tokens=arguments.max_tokens),
            lambda model: open_service(Namespace(**vars(arguments), model=model)),
        )
        sections += [f"## {name}\n", tabulate(scores, tests)]
        replace_text(arguments.out / TABLE_FILE, "\n".join(sections))
    print("\n".join(sections))


def register(commands: Commands) -> None:
    add = commands.add(experiment, DTYPE, ENDPOINT, SEED)
    add("recipe", help='a TOML file, or a packaged recipe such as "experiment"')
    add("--corpus", type=Path, required=True, help="with training and test records")
    add("--out", type=Path, required=True, help="the runs' folder; an unfinished one continues")
    add("--decoder", action="append", default=[], help="in place of the recipe's; may be repeated")
    add("--limit", type=number(int, 1), default=100, help="questions a test (default: 100)")
    add("--max-tokens", type=int, default=DEFAULT_MAX_TOKENS)
    add("--text-encoder", metavar="MODEL", help="for offline scores")

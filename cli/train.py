"""The `train` command."""

from argparse import Namespace
from pathlib import Path

from .arguments import Commands
from .loading import hide_loading_bars


def train(arguments: Namespace) -> None:
    """Run a training recipe."""
    from ..train.recipe import read_recipe
    from ..train.run import run_recipe

    hide_loading_bars()
    print(run_recipe(read_recipe(arguments.recipe), arguments.corpus, arguments.out))


def register(commands: Commands) -> None:
    add = commands.add(train)
    add("recipe", help='a TOML file, or a packaged recipe such as "default" or "finetune"')
    add("--corpus", type=Path, required=True, help="a folder of shards")
    add("--out", type=Path, required=True, help="the run's folder; an unfinished run continues")

"""The `eval` command."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..serve import Options
from ..serve.messages import DEFAULT_MAX_TOKENS
from .arguments import ENGINE, MODEL, Commands
from .corpus import ENDPOINT, SEED, describe_usage, number, open_endpoint
from .loading import hide_loading_bars, open_service

if TYPE_CHECKING:
    from ..corpus.endpoint import Endpoint
    from ..judge.cases import Judge


def open_judge(arguments: Namespace, closed_set: bool = False) -> "tuple[Judge, Endpoint | None]":
    """The language model at the endpoint if one is named, and otherwise the offline scorer."""
    from ..judge.offline import DEFAULT_ENCODER, OfflineJudge
    from ..judge.remote import EndpointJudge

    encoder = arguments.text_encoder or DEFAULT_ENCODER
    if arguments.endpoint is None and arguments.endpoint_model is None:
        return OfflineJudge(encoder), None
    endpoint = open_endpoint(arguments)
    return EndpointJudge(endpoint, closed_set=closed_set, text_encoder=encoder), endpoint


def eval_(arguments: Namespace) -> None:
    """Score a model's answers on a corpus's test split."""
    from ..corpus.store import SUBSETS
    from ..judge.check import check_judge
    from ..judge.evaluate import TASKS, evaluate, read_tasks
    from ..judge.page import HTML_FILE, write_report
    from ..judge.report import Report, check_no_scores, read_earlier
    from ..judge.samples import corpus_labels

    corpus, seed = arguments.corpus, arguments.seed
    names = [name.strip() for name in arguments.tasks.split(",")] if arguments.tasks else TASKS
    if unknown := set(names) - set(TASKS):
        raise ValueError(f"{min(unknown)!r} is not a task; use {', '.join(TASKS)}.")
    options = Options(max_tokens=arguments.max_tokens, reasoning=not arguments.no_reasoning)
    tasks = read_tasks(corpus, names, split=arguments.split, limit=arguments.limit, seed=seed)
    judge, endpoint = open_judge(arguments, closed_set=arguments.closed_set)
    against = arguments.against and read_earlier(arguments.against, judge.name, tasks)
    references = next((tasks[name] for name in SUBSETS if name in tasks), [])[: arguments.check]
    if arguments.check_only and not references:
        raise ValueError("The judge check needs records; run shapechat corpus annotate.")
    if arguments.check_only:
        check_no_scores(arguments.out)
    arguments.out.mkdir(parents=True, exist_ok=True)

    hide_loading_bars()
    about = {"model": None, "judge": judge.name, "offline": not endpoint, "corpus": str(corpus)}
    about |= {"split": arguments.split, "limit": arguments.limit, "seed": seed}
    # First, so that a wrong endpoint fails before a model is loaded.
    check, results = check_judge(judge, references, seed) if references else None, {}
    if not arguments.check_only:
        with open_service(arguments) as service:
            about |= {"model": arguments.model or service.info.name, "dtype": service.info.dtype}
            about |= {"reasoning": options.reasoning, "max_tokens": options.max_tokens}
            labels, control = corpus_labels(corpus), not arguments.no_control
            results = evaluate(
                service, judge, tasks, labels, options=options, control=control, seed=seed
            )
    report = Report(about, results, check, against)
    print(report.text())
    if not (scored := any(v.scores for result in results.values() for v in result.verdicts)):
        check_no_scores(arguments.out)
    write_report(report, arguments.out)
    if endpoint:
        print(describe_usage(endpoint))
    print(f"The report is {arguments.out / HTML_FILE}.")
    if results and not scored:
        raise ValueError("No answer got a score.")


def register(commands: Commands) -> None:
    add = commands.add(eval_, MODEL, ENGINE, ENDPOINT, SEED)
    add("corpus", type=Path)
    add("--out", type=Path, required=True, metavar="FOLDER", help="for the report")
    add("--tasks", help="any of whole,parts,classify,caption (default: all that the corpus has)")
    add("--split", default="test", help="or one shard's name (default: test)")
    add("--limit", type=number(int, 1), default=100, help="samples a task (default: 100)")
    add("--against", type=Path, metavar="REPORT", help="give paired differences from this one")
    add("--no-control", action="store_true", help="do not answer with shuffled clouds too")
    add("--check", type=number(int, 0), default=20, help="records to check the judge on (20)")
    add("--check-only", action="store_true", help="check the judge, and run no model")
    add("--closed-set", action="store_true", help="the endpoint classifies by picking a label")
    add("--text-encoder", metavar="MODEL", help="for offline scores and caption similarity")
    add("--max-tokens", type=int, default=DEFAULT_MAX_TOKENS)
    add("--no-reasoning", action="store_true", help="answer straight away")

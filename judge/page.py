"""A report as one HTML file that needs no other, with examples from its best to its worst."""

from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ..common.atomic import replace_text
from ..common.templates import templates
from ..corpus.views import object_views
from ..shapes.render.pictures import contact_sheet, png_url
from .evaluate import Result
from .report import JSON_FILE, TITLES, Report, metrics_of

HTML_FILE = "report.html"
_EXAMPLES = 12
#: The settings of a run, as a reader knows them.
_ABOUT = {
    "model": "Model",
    "dtype": "Number type",
    "corpus": "Corpus",
    "split": "Split",
    "limit": "Most samples a task",
    "seed": "Seed",
    "reasoning": "Reasons first",
    "max_tokens": "Most tokens a reply",
    "judge": "Judge",
}
_SCORES = {
    "TRU": ("Truthfulness", "1 to 5", "The answer agrees with the reference."),
    "COMP": ("Completeness", "1 to 5", "The answer keeps the reference's essential points."),
    "OBJ": ("Recognition", "1 to 5", "The reasoning identifies the object."),
    "FUNC": ("Function", "1 to 5", "The reasoning says what it is for."),
    "INTER": ("Interaction", "1 to 5", "The reasoning says how it is handled."),
    "ACC": ("Accuracy", "0 to 100", "The percentage of answers that name the right kind."),
    "CAP": ("Caption coverage", "0 to 100", "The percentage of the caption's aspects covered."),
    "SIM": ("Caption similarity", "0 to 100", "The cosine of the two captions' embeddings."),
}


def write_report(report: Report, out: Path) -> None:
    tables, about = report.tables(), report.about
    used = {metric for table in tables.values() for metric in metrics_of(table)}
    page = (
        templates(__file__)
        .get_template("page.html")
        .render(
            report=report,
            about={name: about[key] for key, name in _ABOUT.items() if about.get(key) is not None},
            tables=tables,
            scores={metric: words for metric, words in _SCORES.items() if metric in used},
            titles=TITLES,
            metrics_of=metrics_of,
            examples=_examples,
        )
    )
    replace_text(out / JSON_FILE, report.json())
    replace_text(out / HTML_FILE, page)


def _examples(result: Result) -> list[tuple[Any, ...]]:
    """Evenly spaced by score, so that they are a fair picture."""
    rows = zip(result.samples, result.cases, result.verdicts, strict=True)
    ranked = sorted(rows, key=lambda row: -fmean(row[2].scores.values() or [0]))
    places = np.linspace(0, len(ranked) - 1, min(_EXAMPLES, len(ranked))).round().astype(int)
    return [
        (*ranked[i], png_url(contact_sheet(object_views(ranked[i][0].item, 4, 112))))
        for i in places
    ]

"""A report as one HTML file that needs no other, with examples from its best to its worst."""

from pathlib import Path
from statistics import fmean
from typing import Any

import jinja2
import numpy as np

from ..common.atomic import replace_text
from ..corpus.views import object_views
from ..shapes.render.pictures import contact_sheet, png_url
from .evaluate import Result
from .report import JSON_FILE, Report, metrics_of

HTML_FILE = "report.html"
_EXAMPLES = 12
_TEMPLATE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>shapechat evaluation</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100% }
th, td { border-top: 1px solid #ddd; padding: .4rem .6rem; text-align: left; vertical-align: top }
.examples td { white-space: pre-line; overflow-wrap: anywhere; width: 40% }
.examples td:first-child { width: 20% }
small { color: #666 }
</style>
<h1>{{ report.about.model or "Judge check" }}</h1>
<ul>{% for note in report.notes() %}<li>{{ note }}</li>{% endfor %}</ul>
<p>Mean ± standard deviation, then the mean's 95% bootstrap interval over families. Differences are
paired. ACC, CAP and SIM run to 100, and the rest from 1 to 5.</p>
{% for title, table in report.tables().items() %}
<h2>{{ title }}</h2>
<table>
<tr><th></th>{% for metric in metrics_of(table) %}<th>{{ metric }}</th>{% endfor %}</tr>
{% for name, row in table.items() %}
<tr><th>{{ name }}</th>
{% for metric in metrics_of(table) %}<td>{% if metric in row %}{% set each = row[metric] %}
{{ "%.2f ± %.2f" | format(each.mean, each.deviation) }}<br><small>
{% if each.interval %}{{ "%.2f to %.2f" | format(*each.interval) }}, {% endif %}n = {{ each.count }}
</small>{% endif %}</td>{% endfor %}
</tr>
{% endfor %}
</table>
{% endfor %}
{% for task, result in report.results.items() %}
<h2>Examples: {{ task }}</h2>
<table class="examples">
<tr><th>Object</th><th>Reference</th><th>Model</th></tr>
{% for sample, case, verdict, picture in examples(result) %}
<tr>
<td><img alt="Four views" width="160" src="{{ picture }}">
{{ sample.item.label or "" }}
<small>{{ sample.item.id }}</small></td>
<td><b>{{ sample.record.question }}</b>
<small>{{ (sample.record.steps or []) | join(" ") }}</small>
{{ sample.record.conclusion }}</td>
<td><b>{% for name, n in verdict.scores.items() %}{{ name }} {{ "%.1f" | format(n) }} {% else %}\
No score{% endfor %}</b>
<small>{{ case.reasoning or "" }}</small>
{{ case.answer }}
{% for reason in verdict.reasons %}<small><i>Judge: {{ reason }}</i></small>
{% endfor %}</td>
</tr>
{% endfor %}
</table>
{% endfor %}
</html>
"""


def write_report(report: Report, out: Path) -> None:
    template = jinja2.Environment(autoescape=True).from_string(_TEMPLATE)
    page = template.render(report=report, metrics_of=metrics_of, examples=_examples)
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

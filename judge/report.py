"""An evaluation as tables of summaries, as text, and as the `report.json` that holds them all."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .cases import METRICS, Verdict
from .check import JudgeCheck
from .evaluate import Result
from .samples import Sample
from .statistics import LEAST_FAMILIES, Summary, compare, summarise

FORMAT = 1
JSON_FILE = "report.json"
TITLES = {
    "whole": "Whole objects",
    "parts": "Parts",
    "classify": "Generative classification",
    "caption": "Captions",
}

#: Rows by name, each with a summary for each metric.
Table = dict[str, dict[str, Summary]]


class ReportError(ValueError):
    """The message is one plain sentence."""


@dataclass(frozen=True)
class Earlier:
    """Another report's verdicts, by task and by what was asked."""

    name: str
    verdicts: dict[tuple[str, str], Verdict]


@dataclass(frozen=True)
class Report:
    #: At least "model" and "judge"; also "corpus", "split" and the other settings of the run.
    about: dict[str, Any]
    results: dict[str, Result]
    check: JudgeCheck | None = None
    against: Earlier | None = None
    date: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    def table(self, task: str) -> Table:
        result = self.results[task]
        families = [sample.family for sample in result.samples]
        rows = {"model": summarise(result.verdicts, families)}
        if result.control:
            rows["shuffled clouds"] = summarise(result.control, families)
            rows["model - shuffled"] = compare(result.verdicts, result.control, families)
        if self.against:
            keys = [(task, _key(_asked(sample))) for sample in result.samples]
            theirs = [self.against.verdicts.get(key, Verdict()) for key in keys]
            name = f"model - {self.against.name}"
            rows[f"{name} (report)" if name in rows else name] = compare(
                result.verdicts, theirs, families
            )
        return rows

    def tables(self) -> dict[str, Table]:
        """By title, with the judge check last."""
        tables = {TITLES[task]: self.table(task) for task in self.results}
        if self.check:
            gains = {f"right - {name}": gain for name, gain in self.check.gains.items()}
            tables["Judge check"] = {"right": self.check.right} | gains
        return tables

    def failures(self) -> Counter[str]:
        """Requests to the judge that gave no score, by cause."""
        verdicts = (v for r in self.results.values() for v in (*r.verdicts, *r.control))
        failures = [failure for verdict in verdicts for failure in verdict.failures]
        failures += self.check.failures if self.check else []
        return Counter(f"{failure.kind} ({failure.cause})" for failure in failures)

    def notes(self) -> list[str]:
        """What a reader must know before trusting the numbers."""
        notes = [f"Judged by {self.about['judge']}."]
        if self.about.get("offline"):
            notes.append("No endpoint was named: these scores measure likeness to the reference.")
        if self.check:
            notes += [f"Judge check: {self.check.result}.", *self.check.faults]
        else:
            notes.append("The judge check was not run.")
        notes += [f"Verdicts without a score: {n} {cause}." for cause, n in self.failures().items()]
        for task, result in self.results.items():
            if len({sample.family for sample in result.samples}) < LEAST_FAMILIES:
                notes.append(f"{TITLES[task]}: under {LEAST_FAMILIES} families, so no intervals.")
        return notes

    def text(self) -> str:
        lines = []
        for title, table in self.tables().items():
            width = max(map(len, table))
            lines.append(title)
            for metric in metrics_of(table):
                for name, row in table.items():
                    if each := row.get(metric):
                        lines.append(f"  {metric:5}  {name:{width}}  {each}  n={each.count}")
            lines.append("")
        return "\n".join(lines + self.notes())

    def json(self) -> str:
        tasks = {
            task: {"summary": self.table(task), "samples": _sample_rows(result)}
            for task, result in self.results.items()
        }
        content = {"format": FORMAT, **self.about, "date": self.date, "notes": self.notes()}
        content |= {"check": self.check, "failures": self.failures(), "tasks": tasks}
        return json.dumps(content, indent=1, default=asdict) + "\n"


def metrics_of(table: Table) -> list[str]:
    return [metric for metric in METRICS if any(metric in row for row in table.values())]


def read_earlier(path: Path, judge: str, tasks: dict[str, list[Sample]]) -> Earlier:
    """A report, or its folder, by the same judge and on some of the same samples."""
    path = path / JSON_FILE if path.is_dir() else path
    try:
        content = json.loads(path.read_bytes())
        readable, theirs = content["format"] == FORMAT, content["judge"]
        verdicts = {
            (task, _key(row)): Verdict({name: float(n) for name, n in row["scores"].items()})
            for task, held in content["tasks"].items()
            for row in held["samples"]
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        readable, theirs, verdicts = False, "", {}
    if not readable:
        raise ReportError(f"{path} is not a report that this version can read.")
    if theirs != judge:
        raise ReportError(f"{path} was judged by {theirs}, and judges cannot be compared.")
    if not any((task, _key(_asked(s))) in verdicts for task in tasks for s in tasks[task]):
        raise ReportError(f"{path} has none of these samples.")
    return Earlier(path.resolve().parent.name, verdicts)


def check_no_scores(out: Path) -> None:
    """Refuse a folder whose report has a model's scores."""
    with suppress(OSError, json.JSONDecodeError, UnicodeError, AttributeError):
        if json.loads((out / JSON_FILE).read_bytes()).get("tasks"):
            raise ReportError(f"{out} holds a model's report; choose another --out.")


def _asked(sample: Sample) -> dict[str, Any]:
    return {"object": sample.item.id, "reference": asdict(sample.record)}


def _key(row: dict[str, Any]) -> str:
    return json.dumps([row["object"], row["reference"]], sort_keys=True)


def _sample_rows(result: Result) -> list[dict[str, Any]]:
    return [
        _asked(sample)
        | {"label": sample.item.label, "family": sample.family}
        | {"reasoning": case.reasoning, "answer": case.answer, **asdict(result.verdicts[index])}
        | {"shuffled_scores": result.control[index].scores if result.control else None}
        for index, (sample, case) in enumerate(zip(result.samples, result.cases, strict=True))
    ]

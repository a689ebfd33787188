"""How a text file spells its table: the delimiter, the decimal mark and where the rows begin."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..errors import Unreadable
from .columns import names_position
from .tables import DELIMITERS, header_delimiters, split_line

_COMMENT = re.compile(r"\s*(?://|%|#(?!N/A|[A-Z/0]+[!?]))")
_MISSING = re.compile(r"(?i)|[-+]?(?:nan(?:\(ind\))?|inf(?:inity)?|1\.#\w+)|na|null|#?n/a|#\S+[!?]")
_DIGITS = r"(?:\d+(?:[.,' ]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?(?<!,)"
# An accountant's (1.5) counts, so that it is refused and not taken for a column of text.
_NUMBER = re.compile(rf"[-+]?{_DIGITS}|\({_DIGITS}\)|{_DIGITS}-")
# Spellings that cannot be a whole number with its thousands grouped.
_SURE_POINT = re.compile(r"(?:.*,.*|[-+]?(?:0?|\d{4,}))\.\d*|[^.]*\.(?!\d{3}$)\d*(?:[eE].*)?")


@dataclass
class Dialect:
    delimiter: str | None  # None for runs of white space
    decimal: str
    start: int  # the line of the first point
    columns: list[int]  # those that hold numbers
    names: list[str] | None  # of those columns

    def respell(self, number: str) -> str:
        """The number as Python writes it."""
        grouping = "," if self.decimal == "." else "."
        return re.sub(rf"[{grouping}' ](?=\d{{3}}\b)", "", number).replace(self.decimal, ".")


def split_rows(lines: Iterable[str], delimiter: str | None) -> Iterator[list[str]]:
    return ([] if _COMMENT.match(line) else split_line(line, delimiter) for line in lines)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """A number, or one of the usual ways to say that it is missing."""
    return is_number(cell) or _MISSING.fullmatch(cell) is not None


def _numeric(row: list[str]) -> tuple[int, ...]:
    return tuple(column for column, cell in enumerate(row) if is_number(cell))


def sniff(lines: list[str]) -> Dialect:
    """The dialect under which the most of `lines` hold three or more numbers."""
    tables = {delimiter: list(split_rows(lines, delimiter)) for delimiter in DELIMITERS}
    delimiter = max(tables, key=lambda d: sum(len(_numeric(row)) >= 3 for row in tables[d]))
    rows = tables[delimiter]
    layouts = Counter(layout for row in rows if len(layout := _numeric(row)) >= 3)
    if not layouts:
        raise Unreadable("it has no rows of three or more numbers")
    # Later rows win a tie, as titles come first.
    columns = list(max(reversed(layouts), key=layouts.__getitem__))

    def is_point(row: list[str]) -> bool:
        cells = [row[column] for column in columns if column < len(row)]
        complete = len(cells) == len(columns) and any(cells)
        return complete and all(map(is_value, cells))

    start = next(number for number, row in enumerate(rows) if is_point(row))
    # pandas names unnamed columns 0, 1, 2 and so on.
    labels = [cell for cell in rows[start] if cell]
    if labels == list(map(str, range(len(labels)))) and "." in "".join(lines[start + 1 :]):
        start += 1
    cells = [row[c] for row in rows[start:] if is_point(row) for c in columns]
    width = len(next((row for row in rows[start:] if is_point(row)), columns))
    names = _names(lines[:start], columns, width)
    # Under a header, a row that is nearly a point is a bad point, and not a title.
    while names and start and len(_numeric(rows[start - 1])) >= len(columns) - 1:
        start -= 1
    return Dialect(delimiter, _decimal(cells), start, columns, names)


def _decimal(cells: list[str]) -> str:
    with_comma = [cell for cell in cells if "," in cell]
    if not with_comma:
        return "."
    point = next((cell for cell in cells if _SURE_POINT.fullmatch(cell)), None)
    swapped = str.maketrans(".,", ",.")
    comma = next((c for c in with_comma if _SURE_POINT.fullmatch(c.translate(swapped))), None)
    if point and comma:
        raise Unreadable(f"it mixes decimal marks, as in {point} and {comma}; use one of them")
    if not (point or comma) and (dotted := next((cell for cell in cells if "." in cell), None)):
        raise Unreadable(
            f"either {dotted} or {with_comma[0]} has a thousands separator; save it without them"
        )
    return "." if point else ","


def _names(preamble: list[str], columns: list[int], width: int) -> list[str] | None:
    """The names of `columns`, from the last line above the points that names a position."""
    for line in reversed(preamble):
        line = re.sub(r"\(.*?\)|\[.*?\]", "", re.sub(r"^\s*[#/%]+(?:[\w ]+:)?", "", line))
        for delimiter in header_delimiters(line, names_position):
            names = split_line(line, delimiter)
            # R leaves its column of row names unnamed.
            names = [""] * (len(names) == width - 1 and line.startswith('"')) + names
            return [names[column] if column < len(names) else "" for column in columns]
        if re.search(r"(?i)\blat(itude)?\b", line) and re.search(r"(?i)\blon(g|gitude)?\b", line):
            raise Unreadable("it gives latitude and longitude; project it to x, y and z first")
    return None

"""Delimited text, whether it lists points or labels."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, TextIO

#: None stands for runs of white space.
DELIMITERS = (";", "\t", "|", ",", None)


def open_text(file: BinaryIO, errors: str = "strict") -> TextIO:
    """UTF-8, or the UTF-16 that spreadsheets and PowerShell write."""
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    return io.TextIOWrapper(file, encoding, errors)


def read_rows(
    lines: Iterable[str], delimiter: str, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its first line. A `csv.Error` holds that number."""
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error:
        raise csv.Error(line) from None


def split_line(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return [cell.strip('"') for cell in line.split()]
    return next(read_rows([line], delimiter, strict=False))[1]


def header_delimiters(line: str, is_header: Callable[[list[str]], bool]) -> list[str | None]:
    """The delimiters that make a header of `line`."""
    return [delimiter for delimiter in DELIMITERS if is_header(split_line(line, delimiter))]

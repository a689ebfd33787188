"""Text tables as people save them."""

import re

import numpy as np
import pytest

from .samples import NORMALS, RGB, TABLE, XYZ, check, load, refused, rows

PLAIN = rows(TABLE)
CSV = "x,y,z,r,g,b\n" + rows(TABLE, ",")
GERMAN = rows(TABLE, ";").replace(".", ",")
NUMBERED = np.column_stack([np.arange(600), TABLE])

FORMS = {
    "mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "padded": rows(TABLE, "   ", prefix="  "),
    "comma and space": rows(TABLE, ", "),
    "trailing commas": CSV.replace("\n", ",,\n"),
    "pipes": rows(TABLE, "|"),
    "decimal commas": "X;Y;Z;R;G;B\n" + GERMAN,
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "decimal commas in quotes": re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "titles": "Scan 12 of 2024 05 17,,,,,\n,,,,,\n" + CSV,
    "count line": "600\n" + PLAIN,
    "comments": "# by a scanner\n//X Y Z R G B\n" + PLAIN + "# end 1 2 3\n",
    "empty rows": CSV.replace("\n", "\n,,,,,\n\n", 50),
    "repeated header and footer": CSV.replace("\n-", "\nx,y,z,r,g,b\n-", 3) + "End of file\n",
    "header for three columns": "x y z\n" + PLAIN,
    "units": "X (m) Y (m) Z (m) Red Green Blue\n" + PLAIN,
    "other order": "Blue,Green,Red,Pos.Z,Pos.Y,Pos.X\n" + rows(TABLE[:, ::-1], ","),
    "labels": "name,x,y,z,r,g,b\n" + rows(TABLE, ",", prefix="a point,"),
    "row numbers": rows(NUMBERED, ","),
    "pandas": ",0,1,2,3,4,5\n" + rows(NUMBERED, ","),
    "named normals": "x y z nx ny nz r g b\n" + rows(np.column_stack([XYZ, NORMALS, RGB])),
    "UTF-16": CSV.replace(",", "\t").encode("utf-16"),
    "no-break spaces": PLAIN.replace(" ", "\xa0"),
    "unicode minus": PLAIN.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cloud(form):
    assert np.array_equal(load("A.CSV", FORMS[form]).points, load("a.xyz", PLAIN).points)


@pytest.mark.parametrize("marks", [",.", ".,", " ,"])
def test_thousands_separators(marks):
    text = "".join("{:,.4f};{:,.4f};{:,.4f}\n".format(*row) for row in XYZ + 5_400_000)
    check(load("a.csv", text.translate(str.maketrans(",.", marks))), color=None)


def test_ambiguous_marks_are_refused():
    refused("a.csv", "1,234;2.345;3\n4;5;6\n", "either 2.345 or 1,234 has a thousands separator")
    refused("a.csv", "1,5;2.5;3\n4;5;6\n", "mixes decimal marks")


def test_missing_coordinates_are_dropped_and_counted():
    check(
        load("a.csv", CSV + "1,,1,0,0,0\nNA,NA,NA,0,0,0\n0.1,0.2\n#DIV/0!,1,1,0,0,0\n"), dropped=4
    )
    check(load("a.xyz", "nan nan nan 0 0 0\n" * 900 + PLAIN), dropped=900)


def test_named_columns_that_are_not_colour():
    table = np.column_stack([XYZ, RGB])
    check(load("a.csv", "x,y,z,intensity,ring,time\n" + rows(table, ",")), color=None)


def test_pts_with_several_scans_or_too_few_rows():
    table = np.insert(TABLE, 3, RGB[::-1, 1], axis=1)
    check(load("a.pts", f"200\n{rows(table[:200])}400\n{rows(table[200:])}"))
    refused("a.pts", f"601\n{rows(table)}", "cut short, with 600 of its 601 points")


def test_a_file_longer_than_one_block_loses_no_row():
    assert load("a.xyz", PLAIN * 40 + "remark\n" + PLAIN * 40).read == 48_000


def test_text_that_is_no_cloud():
    refused("a.txt", "Please read\nthe 2 manuals.\n", "no rows of three or more numbers")
    refused("a.csv", CSV + "1,2,3 mm,0,0,0\n", "3 mm stands among its points")
    refused("a.csv", CSV.replace("b\n", "b\nca. 1,2,3,0,0,0\n"), "ca. 1 stands among")
    refused("a.csv", "lat,lon,alt\n" + rows(XYZ, ","), "latitude and longitude")
    refused("a.txt", b"\x89PNG\0\0" + PLAIN.encode(), "not text")
    refused("a.csv", re.sub(r"-(\d[\d.e-]*)", r"(\1)", CSV), "stands among its points")

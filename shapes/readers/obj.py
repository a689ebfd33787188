"""Wavefront OBJ with its materials. Lines are sorted by kind, and each kind is parsed whole."""

import re
from contextlib import suppress

import numpy as np

from ..colors import unit_colors
from ..errors import Unreadable, base_name, printable
from ..geometry import Corners, Mesh, Points, Primitive
from ..limits import MAX_OBJ_FACES, MAX_POINTS, check
from ..texture import Textures
from ..upload import Upload, as_text, with_decimal_points
from . import mtl
from .materials import GLASS, Map, Material, phong_metal, uv_matrix
from .numbers import parse, word_starts, words_per_line
from .polygons import groups, triangulate
from .visibility import left_out, mend_inverted_opacity

_MALFORMED = "a face is malformed or refers to a vertex that is not in the file"


class _Lines:
    def __init__(self, data: bytes) -> None:
        text = "\n" + as_text(data).replace("\t", " ")
        if "\\\n" in text:
            # A remark that ends with a Windows folder does not run on.
            text = re.sub(r"(\n *#.*)\\(?=\n)", r"\1", text).replace("\\\n", " ")
        self.text = re.sub(rb"\n +", b"\n", text.encode())[1:] + b"\n"
        self._codes = np.frombuffer(self.text, np.uint8)
        self._ends = np.flatnonzero(self._codes == ord("\n")) + 1
        self._starts = np.append(0, self._ends[:-1])

    def find(self, keyword: str) -> np.ndarray:
        """The numbers of the lines that begin with it."""
        lines = np.flatnonzero(self._codes[self._starts] | 32 == ord(keyword[0]))
        for at, letter in enumerate(keyword[1:] + " ", 1):
            lines = lines[self._codes[self._starts[lines] + at] == ord(letter)]
        return lines

    def rest(self, keyword: str, lines: np.ndarray) -> bytes:
        """What follows the keyword on each of them."""
        edges = np.column_stack([self._starts[lines] + len(keyword), self._ends[lines]]).ravel()
        inside = np.repeat(np.arange(len(edges)) % 2 == 1, np.diff(edges, prepend=0))
        return self._codes[: len(inside)][inside].tobytes()

    def table(self, keyword: str, lines: np.ndarray, width: int) -> np.ndarray:
        """Up to `width` numbers from each, with NaN for those that it lacks."""
        text = self.rest(keyword, lines)
        if b"#" in text or b"," in text:
            mended = re.sub(r"#.*", "", re.sub(r"1[.,]#[A-Z]+\d*", "nan", text.decode()))
            text = with_decimal_points(mended).encode()
        counts = words_per_line(text)
        try:
            values = parse(text, counts.sum())
        except ValueError:
            raise Unreadable(f"one of its {keyword} lines holds more than numbers") from None
        starts, table = np.cumsum(counts) - counts, np.full((len(lines), width), np.nan)
        for column in range(min(width, counts.max(initial=0))):
            table[counts > column, column] = values[starts[counts > column] + column]
        return table


def read(upload: Upload) -> Mesh | Points:
    lines = _Lines(upload.data)
    vertex_lines, uv_lines, face_lines = map(lines.find, ("v", "vt", "f"))
    check(len(vertex_lines), MAX_POINTS, "vertices")
    check(len(face_lines), MAX_OBJ_FACES, "faces")
    table = lines.table("v", vertex_lines, 6)
    vertices, colors = table[:, :3].copy(), _vertex_colors(table[:, 3:], lines.text)
    notes = left_out(len(lines.find("surf")), "free-form surface")
    if not len(face_lines):
        rgb = None if colors is None else list(colors.T)
        return Points(list(vertices.T), rgb, notes=notes, up="y")

    notes += left_out(len(lines.find("l")), "line")
    indices, uv_indices, sizes = _faces(lines.rest("f", face_lines))
    for index, earlier in ((indices, vertex_lines), (uv_indices, uv_lines)):
        # Negative ones count back from the last so far.
        so_far = np.searchsorted(earlier, face_lines).repeat(sizes) if (index < 0).any() else 0
        index += np.where(index < 0, so_far, -1)
    corners, polygon = triangulate(vertices, indices, sizes)
    uv, uv_faces = np.nan_to_num(lines.table("vt", uv_lines, 2)), uv_indices[corners]
    mapped = np.logical_and.reduce(((uv_indices >= 0) & (uv_indices < len(uv)))[corners.T])

    uses = lines.find("usemtl")
    names = lines.rest("usemtl", uses).decode().split("\n")[:-1]
    materials, numbers = _materials(upload, list(map(mtl.spaced, names)), notes)
    material = np.array([-1, *numbers])[np.searchsorted(uses, face_lines)][polygon]
    primitives = []
    for rows in groups(material * 2 + mapped):
        primitive = Primitive(Corners(vertices, indices[corners[rows]]))
        if (number := material[rows[0]]) >= 0:
            own_uv = Corners(uv, uv_faces[rows]) if mapped[rows[0]] else None
            materials[number].paint(primitive, lambda _, found=own_uv: found)
        if colors is not None and not primitive.textured:
            primitive.colors = Corners(colors, primitive.positions.index)
        primitives.append(primitive)
    mend_inverted_opacity(primitives)
    return Mesh(primitives, notes, up="y")


def _vertex_colors(columns: np.ndarray, text: bytes) -> np.ndarray | None:
    """After the position, or in the remarks where ZBrush keeps them."""
    if (given := ~np.isnan(columns[:, 2])).any():
        return np.where(given[:, None], unit_colors(columns), np.float32(1))
    painted = b"".join(re.findall(rb"#MRGB ((?:[0-9a-fA-F]{8})+)", text))
    if not painted or len(painted) != 8 * len(columns):
        return None
    return np.frombuffer(bytes.fromhex(painted.decode()), np.uint8).reshape(-1, 4)[:, 1:] / 255


def _faces(text: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each corner's vertex and texture coordinate as written, or 0, and each face's corners."""
    text = re.sub(rb"#.*", b"", text).replace(b"//", b"/0/")
    text = text.replace(b"/ ", b" ").replace(b"/\n", b"\n")
    codes = np.frombuffer(text, np.uint8)
    starts = word_starts(codes)
    slashes = np.add.reduceat(codes == ord("/"), starts, dtype=np.intp)
    try:
        values = parse(text.replace(b"/", b" "), len(starts) + slashes.sum(), np.int64)
    except ValueError:
        raise Unreadable(_MALFORMED) from None
    first = np.cumsum(slashes + 1) - slashes - 1
    return values[first], values[first + (slashes > 0)] * (slashes > 0), words_per_line(text)


def _materials(
    upload: Upload, used: list[str], notes: list[str]
) -> tuple[list[Material], list[int]]:
    """The materials that are used, and the number among them of each use, or -1."""
    defined = {}
    for library in mtl.libraries(upload.data):
        if not (data := upload.side_file(library)):
            notes.append(f"The material file {printable(base_name(library))} is missing.")
        defined |= {name: (library, each) for name, each in mtl.definitions(data or b"").items()}
    spellings = {mtl.without_remark(name): name for name in defined} | {n: n for n in defined}
    names = [spellings.get(name, spellings.get(mtl.without_remark(name))) for name in used]
    if defined and None in names and (name := used[names.index(None)]) not in ("None", "(null)"):
        notes.append(f"The material {printable(name)} is not in its material file.")
    wanted, textures = set(names), Textures(upload.side_file, notes)
    numbers = {name: n for n, name in enumerate(name for name in defined if name in wanted)}
    materials = [_material(defined[name][0], defined[name][1], textures) for name in numbers]
    return materials, [-1 if name is None else numbers[name] for name in names]


def _material(library: str, statements: dict[str, str], textures: Textures) -> Material:
    def color(keyword: str) -> np.ndarray | None:
        values = _numbers(statements.get(keyword, ""))
        return unit_colors(np.resize(values, 3)) if values else None

    def layer(keyword: str) -> Map:
        if f"map_{keyword}" not in statements:
            return Map(color(keyword))
        path, options = mtl.image(statements[f"map_{keyword}"], library)
        wrap = "clamp" if options.get("clamp") == "on" else "repeat"
        offset, scale = (
            np.array([*_numbers(options.get(name, "")), default, default][:2])
            for name, default in (("o", 0), ("s", 1))
        )
        texture = textures.get(path, (wrap, wrap))
        # Beside an image the colour is often plain white, which alone would flood the rest.
        stand_in = color(keyword) if keyword == "kd" else None
        return Map(stand_in, texture, None, uv_matrix(offset, np.where(scale == 0, 1, scale)))

    clear = [1 - value for value in _numbers(statements.get("tr", ""))]
    opacity = [*_numbers(statements.get("d", "")), *clear, 1.0][0]
    # These illumination models are glass, which shows however clear it is.
    if statements.get("illum") in ("6", "7", "9"):
        opacity = max(opacity, GLASS)
    return Material(layer("kd"), layer("ke"), phong_metal(color("ks")), layer("d"), opacity=opacity)


def _numbers(text: str) -> list[float]:
    values = []
    for word in with_decimal_points(text).split():
        with suppress(ValueError):
            values.append(float(word))
    return values

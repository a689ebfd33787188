"""How large an input may be. Readers check what a file declares before they allocate for it."""

from .errors import Unreadable

MAX_MEMORY = 4 * 2**30  # for the process that works on a file
MAX_SECONDS = 300.0  # for each step of that work
MAX_BYTES = 2_000_000_000  # with side files, or unpacked; one gRPC message holds 2 GiB
MAX_EXPANSION = 200  # of an archive's model, past its first 16 MB
MAX_POINTS = 100_000_000
MAX_TRIANGLES = 100_000_000  # counting every instance
MAX_STL_TRIANGLES, MAX_OBJ_FACES = 15_000_000, 8_000_000  # as many as fit in MAX_MEMORY
MAX_INSTANCES = 200_000
MAX_NODES = 400_000  # in a scene graph, counting every repeat
MAX_FILES = 10_000  # in an archive, or named by a model
MAX_TEXELS = 8192 * 16384  # in one texture
MAX_MIXED_FACES = 5_000_000  # faces of varying size, which are parsed one at a time


def check(count: int, limit: int, what: str) -> None:
    """Refuse a file that holds more than `limit` of `what`."""
    if count < 0:
        raise Unreadable(f"it declares a negative number of {what}")
    if count > limit:
        raise Unreadable(f"it holds {count:,} {what}, over the limit of {limit:,}")


def check_expansion(unpacked: int, packed: int) -> None:
    """Refuse a small file that would cost as much as a huge one."""
    if unpacked > 16_000_000 + MAX_EXPANSION * packed:
        raise Unreadable(f"it unpacks to over {MAX_EXPANSION} times its own size; send it unpacked")


def check_present(declared: int, present: int, what: str) -> None:
    """Refuse a file that ends before its header says it does."""
    if present < declared:
        raise Unreadable(f"it is cut short, with {max(present, 0):,} of its {declared:,} {what}")

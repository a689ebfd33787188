"""What runs in each process of `Workers`. It ends with its parent, since its input then closes."""

import faulthandler
import gc
import os
import pickle
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import psutil

READY = b"ready\n"
#: Some libraries leak, most of all on damaged files. Past any of these, a new process takes over.
_MOST_CALLS, _MOST_KEPT, _MOST_KEPT_BY_FAILURES = 10_000, 2**30, 2**25


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    _limit_memory(int(sys.argv[1]))
    process, leaked = psutil.Process(), 0
    for _ in range(_MOST_CALLS):
        replies.write(READY)
        replies.flush()
        before, modules = process.memory_info().rss, len(sys.modules)
        failed = _answer(replies)
        if len(sys.modules) != modules:
            gc.collect()
            gc.freeze()  # so that the next collection is quick
        elif failed:
            gc.collect()
            leaked = max(leaked + process.memory_info().rss - before, 0)
        if leaked > _MOST_KEPT_BY_FAILURES or process.memory_info().rss > _MOST_KEPT:
            break
    os._exit(0)


def load(modules: Sequence[str]) -> None:
    for name in modules:
        import_module(name)


def _answer(replies: BinaryIO) -> bool:
    """Tells whether the work failed."""
    try:
        work, seconds = pickle.load(sys.stdin.buffer)
    except EOFError:
        os._exit(0)
    # This timer needs neither the interpreter's lock nor a living parent to end the process.
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        reply = work(), None
    except Exception as error:
        error.add_note("In a worker:\n" + "".join(traceback.format_tb(error.__traceback__)))
        reply = None, error
    pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
    replies.flush()
    faulthandler.cancel_dump_traceback_later()
    return reply[1] is not None


def _limit_memory(most: int) -> None:
    """Only Linux enforces this. A file that is mapped to be read does not count."""
    if sys.platform == "linux":
        import resource

        limits = [limit for limit in resource.getrlimit(resource.RLIMIT_DATA) if limit >= 0]
        most = min([most, *limits])
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # If the machine runs out nonetheless, this process is the one to lose, not the model's.
        if os.access(score := Path("/proc/self/oom_score_adj"), os.W_OK):
            score.write_text("1000")

import subprocess
import sys

import trimesh

SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
from shapechat.shapes import load_cloud
with ThreadPoolExecutor(8) as pool:
    print(*pool.map(lambda path: load_cloud(path, 64).read, sys.argv[1:]))
"""


def test_threads_may_meet_their_formats_for_the_first_time_together(tmp_path):
    paths = [tmp_path / f"box.{suffix}" for suffix in ("glb", "stl", "obj", "ply", "off", "dae")]
    for path in paths:
        trimesh.creation.box().export(path)
    out = subprocess.check_output([sys.executable, "-c", SCRIPT, *paths], text=True)
    assert out.split() == ["12"] * len(paths)

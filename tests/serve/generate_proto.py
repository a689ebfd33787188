"""Write the Python modules for serve/shapechat.proto into the folder given."""

import shutil
import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

with tempfile.TemporaryDirectory() as scratch:
    outputs = [f"--{kind}_out={scratch}" for kind in ("python", "pyi", "grpc_python")]
    root = Path(__file__).parents[2]
    if protoc.main(["protoc", f"-Ishapechat={root}", *outputs, "shapechat/serve/shapechat.proto"]):
        sys.exit(1)
    shutil.copytree(Path(scratch, "shapechat", "serve"), sys.argv[1], dirs_exist_ok=True)

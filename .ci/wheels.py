"""Check that `pip install .` resolves from wheels alone on every supported Python and system.

    python .ci/wheels.py [--extra step] [--python 3.14] [--system windows]

It installs nothing. pip 25.3 and later fetch only the wheels' metadata, where the index has it.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import tomllib
from itertools import product
from pathlib import Path

PYTHONS = ("3.11", "3.12", "3.13", "3.14")
#: Up to that of RHEL 9, which Ubuntu 22.04 and Debian 12 exceed.
_GLIBCS = [*(f"manylinux_2_{minor}" for minor in range(34, 4, -1)), "manylinux2014"]
#: The wheel tags of each system, and its sys_platform, platform_system and platform_machine.
SYSTEMS = {
    "linux-x86-64": ([f"{tag}_x86_64" for tag in _GLIBCS], "linux", "Linux", "x86_64"),
    "linux-arm64": ([f"{tag}_aarch64" for tag in _GLIBCS], "linux", "Linux", "aarch64"),
    "macos-arm64": (["macosx_14_0_arm64"], "darwin", "Darwin", "arm64"),
    "windows": (["win_amd64"], "win32", "Windows", "AMD64"),
}
# pip picks wheels for another system when asked, but judges markers by the one that it runs on.
_PIP = """
import json, runpy, sys
from pip._vendor.packaging import markers
environment = markers.default_environment() | json.loads(sys.argv.pop(1))
markers.default_environment = environment.copy
runpy.run_module("pip", run_name="__main__")
"""


def resolve(requirements: list[str], python: str, system: str) -> str | None:
    """pip's complaint, if it has one."""
    tags, *values = SYSTEMS[system]
    markers = dict(
        zip(("sys_platform", "platform_system", "platform_machine"), values, strict=True)
    )
    markers |= {"python_version": python, "python_full_version": f"{python}.0"}
    markers["os_name"] = "nt" if system == "windows" else "posix"
    command = [sys.executable, "-c", _PIP, json.dumps(markers), "install", "--dry-run", "--quiet"]
    command += ["--ignore-installed", "--only-binary=:all:", f"--python-version={python}"]
    command += [*(f"--platform={tag}" for tag in tags), *requirements]
    # Older pips ask for a target even in a dry run.
    with tempfile.TemporaryDirectory() as target:
        done = subprocess.run([*command, f"--target={target}"], capture_output=True, text=True)
    errors = done.stderr[max(done.stderr.find("ERROR"), 0) :].strip()
    return errors if done.returncode else None


def main() -> int:
    parser = argparse.ArgumentParser(description="Resolve the dependencies from wheels alone.")
    parser.add_argument("--extra", action="append", default=[])
    parser.add_argument("--python", action="append", choices=PYTHONS)
    parser.add_argument("--system", action="append", choices=SYSTEMS)
    options = parser.parse_args()
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    extras = [each for name in options.extra for each in project["optional-dependencies"][name]]
    failed = False
    for system, python in product(options.system or SYSTEMS, options.python or PYTHONS):
        complaint = resolve(project["dependencies"] + extras, python, system)
        print(f"{system} {python}: {complaint or 'resolves'}", flush=True)
        failed |= complaint is not None
    return failed


if __name__ == "__main__":
    sys.exit(main())

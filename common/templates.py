"""Pages made from the templates beside a module. Whatever is put into one stays text."""

from pathlib import Path

import jinja2


def templates(module_file: str) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(module_file).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )

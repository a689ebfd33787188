"""XML that cannot name another file or a URL."""

from typing import Any

from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]

from ..errors import Unreadable

Node = Any


def parse_xml(data: bytes) -> Node:
    """The root element. A document type is refused, so other parsers may safely follow."""
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True, remove_comments=True)
    root = etree.fromstring(data.lstrip(), parser)
    if root.getroottree().docinfo.doctype:
        raise Unreadable("its XML declares a document type, which could name other files")
    return root


def to_bytes(root: Node) -> bytes:
    return etree.tostring(root)

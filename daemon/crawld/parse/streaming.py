"""Puts the parts of a page that React has streamed where its scripts would put them."""

import re

from lxml import etree

MARKS = (b"$RC(", b"$RS(", b"$RR(")  # the calls that do it

_CALL = re.compile(r'''\$R([CRS])\("([^"]{1,100})",\s*"([^"]{1,100})"''')
_MOVED = "crawld-moved"


def settle(root: etree._Element) -> None:
    """The tree must still have its comments, which mark where each placeholder ends. It loses them."""
    by_id = {element.get("id"): element for element in root.iter(etree.Element) if element.get("id")}
    calls = [call for script in root.iter("script") for call in _CALL.findall(script.text or "")]
    for kind, first, second in calls:
        slot_id, part_id = (second, first) if kind == "S" else (first, second)
        slot, part = by_id.pop(slot_id, None), by_id.pop(part_id, None)
        if slot is None or part is None or slot.tag != "template" or part in slot.iterancestors():
            continue
        if kind != "S":
            _drop_fallback(slot)
        part.tag, part.tail = _MOVED, None
        slot.tag = _MOVED
        slot.append(part)
    etree.strip_tags(root, _MOVED, etree.Comment)


def _drop_fallback(slot: etree._Element) -> None:
    """It reaches from the slot to the comment that closes its boundary. Other boundaries may lie within."""
    parent, depth = slot.getparent(), 0
    slot.tail = None
    while parent is not None and (node := slot.getnext()) is not None:
        if isinstance(node, etree._Comment) and node.text in ("$", "$?", "$!", "/$"):
            depth += -1 if node.text == "/$" else 1
            if depth < 0:
                return
        parent.remove(node)

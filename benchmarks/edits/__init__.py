"""Edits that pull requests make to firmware, for gate_changes.py.

They come from what real commits get wrong, not from what a gate can see. One that is missed stays.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Edit:
    name: str
    base: str  # the firmware that is edited: "starter", or a key of sketch.BASES
    replacements: tuple[tuple[str, str, str], ...]  # file, old text, new text
    causes: tuple[str, ...] = ()  # if it costs time: the phases and functions that it is right to blame

"""`Board.returns`: finds functions by their name in the source, and encodes what they are to give."""

import difflib
import io
import struct
from collections.abc import Mapping
from typing import Any

from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.elffile import ELFFile

from pytest_mqtls.errors import BadInput
from pytest_mqtls.virtual.lx106.image import Image
from pytest_mqtls.virtual.lx106.places import source_names

_FLOATING = 4  # DWARF's encoding
_DEEPEST_TYPE = 32
_LINKS = ("DW_AT_type", "DW_AT_specification", "DW_AT_abstract_origin")


def replacements(image: Image, returns: Mapping[str, int | float | bool]) -> dict[int, int]:
    """By address, the 64 bits of the two registers that hold a result. Every overload is replaced."""
    if not returns:
        return {}
    functions = [symbol for symbol in image.symbols if symbol.is_function]
    addresses: dict[str, list[int]] = {}
    for name, symbol in zip(source_names([symbol.name for symbol in functions]), functions, strict=True):
        addresses.setdefault(name, []).append(symbol.address)
    replaced: dict[int, int] = {}
    for name, value in returns.items():
        if name not in addresses:
            raise _not_found(name, image, list(addresses))
        replaced |= {one: _encoded(name, value, _result_type(image, one)) for one in addresses[name]}
    return replaced


def _not_found(name: str, image: Image, known: list[str]) -> BadInput:
    alike = [one for one in known if one.endswith(f"::{name}")] or difflib.get_close_matches(name, known, 3)
    return BadInput(
        f"Board.returns names `{name}`, but {image.name} has no such function. "
        + (f"It has {', '.join(f'`{one}`' for one in alike[:3])}. " if alike else "")
        + "If the compiler has inlined it, mark it with __attribute__((noinline))"
    )


def _encoded(name: str, value: int | float | bool, kind: str | None) -> int:
    kind = kind or ("float" if isinstance(value, float) else "integer")
    if kind == "object":
        raise BadInput(f"Board.returns can give only numbers, and `{name}` returns an object")
    if kind == "integer" and value != int(value):
        raise BadInput(f"Board.returns gives {value} to `{name}`, which returns a whole number")
    if kind == "integer":
        return int(value) % 2**64
    return int.from_bytes(struct.pack("<f" if kind == "float" else "<d", value), "little")


def _result_type(image: Image, address: int) -> str | None:
    """None if that function was built without -g, or its description cannot be read."""
    try:
        dwarf = ELFFile(io.BytesIO(image.content)).get_dwarf_info(relocate_dwarf_sections=False)
        ranges = dwarf.get_aranges()
        offset = ranges.cu_offset_at_addr(address) if ranges else None
        for entry in dwarf.get_CU_at(offset).iter_DIEs() if offset is not None else ():
            start = entry.attributes.get("DW_AT_low_pc")
            if entry.tag == "DW_TAG_subprogram" and start and start.value == address:
                return _kind_of(entry)
    except (ELFError, DWARFError, LookupError, ValueError, AssertionError):
        pass
    return None


def _kind_of(entry: Any) -> str | None:
    for _ in range(_DEEPEST_TYPE):
        if entry.tag == "DW_TAG_base_type" and entry.attributes["DW_AT_encoding"].value == _FLOATING:
            return "float" if entry.attributes["DW_AT_byte_size"].value == 4 else "double"
        if entry.tag in ("DW_TAG_base_type", "DW_TAG_pointer_type", "DW_TAG_enumeration_type"):
            return "integer"
        if entry.tag in ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_reference_type"):
            return "object"
        link = next((name for name in _LINKS if name in entry.attributes), None)
        if link is None:
            break
        entry = entry.get_DIE_from_attribute(link)
    return None

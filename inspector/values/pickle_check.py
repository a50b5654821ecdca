"""Going through a pickle's opcodes before the unpickler does, at about its speed.

The unpickler allocates whatever a length or a memo index asks for, so one wrong byte can cost
gigabytes.
"""

import pickletools
import re
from functools import cache

_LENGTH_WIDTHS = {
    pickletools.TAKEN_FROM_ARGUMENT1: 1,
    pickletools.TAKEN_FROM_ARGUMENT4: 4,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}
_OPCODES = {ord(opcode.code): opcode for opcode in pickletools.opcodes}
_WIDTHS = {
    code: _LENGTH_WIDTHS[opcode.arg.n]
    for code, opcode in _OPCODES.items()
    if opcode.arg and opcode.arg.n in _LENGTH_WIDTHS
}
_NEED_A_LOOK = ("STOP", "FRAME", "PUT", "LONG_BINPUT")
_FRAME_BYTES = 9


def checked(data: bytes) -> bytes:
    """Frames are only a hint, and a wrong one would have other opcodes read: they are cut out."""
    skip = _harmless(len(data).bit_length()).match
    unframed: list[bytes] = []
    start = at = 0
    while True:
        run = skip(data, at)
        assert run
        at, began = run.end(), at
        if at >= len(data):
            raise ValueError("it is cut short")
        if width := _WIDTHS.get(data[at]):
            at += 1 + width + int.from_bytes(data[at + 1 : at + 1 + width], "little")
            if at >= len(data):
                raise ValueError("it is cut short")
            continue
        name = _OPCODES[data[at]].name if data[at] in _OPCODES else None
        if name == "STOP":
            return b"".join([*unframed, data[start:]])
        if name == "FRAME":
            unframed.append(data[start:at])
            start = at = at + _FRAME_BYTES
        elif name == "PUT" and int(index := data[at + 1 : data.index(b"\n", at)]) <= len(data):
            at += len(index) + 2
        elif at == began:
            raise ValueError(f"byte {at:,} makes no sense")


@cache
def _harmless(size_bits: int) -> re.Pattern[bytes]:
    """Matches a run of opcodes that need no look, in a pickle of that size."""
    by_length: dict[int, bytes] = {}
    for code, opcode in _OPCODES.items():
        if opcode.name not in _NEED_A_LOOK and code not in _WIDTHS:
            length = opcode.arg.n if opcode.arg else 0
            if opcode.name in ("GLOBAL", "INST"):
                length = -2
            by_length[length] = by_length.get(length, b"") + b"\\x%02x" % code
    highest = ((1 << min(size_bits, 32)) - 1).to_bytes(4, "little")
    # Ids and names are short. One call for each longer text costs little beside its bytes.
    texts = b"|".join(rb"\x%02x\0\0\0.{%d}" % (size, size) for size in range(64))
    forms = [
        b"r" + b"".join(rb"[\0-\x%02x]" % most for most in highest),
        *(
            b"[%b]" % codes + (b"." * length if length >= 0 else rb"[^\n]*\n" * -length)
            for length, codes in sorted(by_length.items(), key=lambda item: item[0] < 0)
        ),
        b"X(?:%b)" % texts,
    ]
    return re.compile(b"(?:%b){0,200}" % b"|".join(forms), re.DOTALL)

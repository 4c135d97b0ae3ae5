"""Format a kernel's `printf` as C does."""

import ctypes
import re
import struct
from collections.abc import Callable

_CONVERSION = re.compile(rb"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L)?([diouxXcsfFeEgGaAp%])")
_LONG = (b"l", b"ll", b"z", b"j", b"t")
_LONGEST_TEXT = 1 << 20  # of a string or of one converted argument

_LIBC = ctypes.CDLL(None)

Read = Callable[[int, int], bytes]


def read_string(read: Read, address: int) -> bytes:
    text = bytearray()
    while len(text) < _LONGEST_TEXT and (byte := read(address + len(text), 1)) != b"\0":
        text += byte
    return bytes(text)


class Formatter:
    """Formats one call, whose arguments lie in a buffer, each aligned to its own size."""

    def __init__(self, read: Read, arguments: int) -> None:
        self._read = read
        self._next = arguments
        self.argument_count = 0

    def format(self, template: bytes) -> bytes:
        return _CONVERSION.sub(self._convert, template)

    def _convert(self, match: re.Match[bytes]) -> bytes:
        flags, width, precision, length, letter = match.groups()
        if letter == b"%":
            return b"%"
        width = b"%d" % self._take("i") if width == b"*" else width
        if precision == b"*":
            precision = b"%d" % given if (given := self._take("i")) >= 0 else None
        value: object
        if letter in b"fFeEgGaA":
            length, value = b"", ctypes.c_double(self._take("d"))
        elif letter == b"s":
            place = int(self._take("Q"))
            length, value = b"", read_string(self._read, place) if place else b"(null)"
        elif letter == b"p" or length in _LONG:
            length, value = b"" if letter == b"p" else b"ll", ctypes.c_uint64(int(self._take("Q")))
        else:
            length, value = length if length in (b"h", b"hh") else b"", ctypes.c_int(int(self._take("i")))
        conversion = b"%" + flags + width + (b"" if precision is None else b"." + precision) + length + letter
        return _snprintf(conversion, value)

    def _take(self, code: str) -> float:
        size = struct.calcsize(code)
        start = -(-self._next // size) * size
        self._next = start + size
        self.argument_count += 1
        value: float = struct.unpack(code, self._read(start, size))[0]
        return value


def _snprintf(conversion: bytes, value: object) -> bytes:
    size = min(max(_LIBC.snprintf(None, ctypes.c_size_t(0), conversion, value), 0), _LONGEST_TEXT)
    text = ctypes.create_string_buffer(size + 1)
    _LIBC.snprintf(text, ctypes.c_size_t(size + 1), conversion, value)
    return text.raw[:size]

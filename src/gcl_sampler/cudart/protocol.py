"""Messages between a program's runtime library and the emulator. library/channel.hpp is the other end."""

import socket
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

SOCKET_VARIABLE = "GCL_EMULATOR_SOCKET"

# A request's kind or a reply's status, and how many 64-bit numbers and how many bytes follow.
_HEADING = struct.Struct("=IIQ")


class RequestKind(IntEnum):
    """Each comment says what the request carries and, after the arrow, what its reply carries."""

    HELLO = 0  # the process's environment, and the descriptor of its memory file -> the GPU's sizes; its name
    MAP = 1  # address, size, offset in the memory file
    UNMAP = 2  # address
    LOAD = 3  # managed variables' addresses; their names, each ended by a zero, and a fatbin -> module
    FIND_KERNEL = 4  # module; name -> kernel, its resources, the size of each parameter
    FIND_VARIABLE = 5  # module; name -> address, size
    READ = 6  # address, size -> data
    WRITE = 7  # address; data
    LAUNCH = 8  # the numbers of REFUSED, then stream and stack bytes; arguments -> what it printed
    PROFILE = 9  # 1 to start, 0 to stop
    REFUSED = 10  # kernel, grid, block, dynamic shared bytes, 1 if cooperative; the error that it was given
    LACKS = 11  # the name of a call that the library does not have
    DRIVER = 12  # the path of the file whose code called CUDA's driver


class ReplyStatus(IntEnum):
    """Values of cudaError_t, and the order to end the program."""

    SUCCESS = 0
    SYMBOL_NOT_FOUND = 500
    ILLEGAL_ADDRESS = 700
    ASSERT = 710
    MISALIGNED_ADDRESS = 716
    INVALID_PC = 718
    LAUNCH_FAILURE = 719
    STOP = 0xFFFF_FFFF


@dataclass(frozen=True)
class RuntimeRequest:
    kind: RequestKind
    numbers: tuple[int, ...]
    data: bytes
    files: list[int]


@dataclass(frozen=True)
class Reply:
    numbers: Sequence[int] = ()
    data: bytes = b""
    status: ReplyStatus = ReplyStatus.SUCCESS


def receive(connection: socket.socket) -> RuntimeRequest:
    """Raises ConnectionError once the process has ended."""
    start, files, _, _ = socket.recv_fds(connection, _HEADING.size, 1)
    kind, count, size = _HEADING.unpack(start + _exactly(connection, _HEADING.size - len(start)))
    body = _exactly(connection, 8 * count + size)
    return RuntimeRequest(RequestKind(kind), struct.unpack_from(f"={count}Q", body), body[8 * count :], files)


def send(connection: socket.socket, reply: Reply) -> None:
    count = len(reply.numbers)
    heading = _HEADING.pack(reply.status, count, len(reply.data))
    connection.sendall(heading + struct.pack(f"={count}Q", *reply.numbers) + reply.data)


def _exactly(connection: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (part := connection.recv(size - len(data), socket.MSG_WAITALL)):
            raise ConnectionResetError
        data += part
    return bytes(data)

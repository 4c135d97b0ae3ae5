"""Accept the program's processes as they first call CUDA, and answer one request at a time."""

import os
import selectors
import socket
import struct
import subprocess
from collections.abc import Callable
from contextlib import suppress

from gcl_sampler.cudart import protocol
from gcl_sampler.cudart.server import ProcessServer
from gcl_sampler.emulator.loader import KernelFault
from gcl_sampler.support.errors import GclError

_POLL_SECONDS = 0.02
_SECONDS_TO_STOP = 2
_PEER = struct.Struct("iII")  # process, user and group

# Takes a process's id and its first request.
ServerMaker = Callable[[int, protocol.RuntimeRequest], ProcessServer]


class _Connection:
    def __init__(self, accepted: socket.socket, make_server: ServerMaker) -> None:
        self.socket = accepted
        peer = accepted.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER.size)
        self._process_id, self.user_id, _ = _PEER.unpack(peer)
        self._make_server = make_server
        self._server: ProcessServer | None = None

    @property
    def fault(self) -> KernelFault | None:
        return self._server.fault if self._server else None

    def answer_request(self) -> None:
        """Raises ConnectionError once the process has ended."""
        request = protocol.receive(self.socket)
        self._server = self._server or self._make_server(self._process_id, request)
        try:
            reply = self._server.answer(request)
        except (GclError, KeyboardInterrupt):
            self._stop_process()
            raise
        protocol.send(self.socket, reply)

    def _stop_process(self) -> None:
        """Ask the process to end itself, so that what it has printed is not lost in its buffers."""
        with suppress(OSError):
            self.socket.settimeout(_SECONDS_TO_STOP)
            protocol.send(self.socket, protocol.Reply(status=protocol.ReplyStatus.STOP))
            self.socket.recv(1)


def serve(
    listener: socket.socket, program: "subprocess.Popen[bytes]", make_server: ServerMaker
) -> KernelFault | None:
    """Answer requests until the program and its CUDA processes have ended, and return the first fault."""
    connections: dict[int, _Connection] = {}
    fault = None
    with selectors.DefaultSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        try:
            while program.poll() is None or connections:
                for ready, _ in selector.select(_POLL_SECONDS):
                    if ready.fd in connections:
                        try:
                            connections[ready.fd].answer_request()
                        except ConnectionError:
                            selector.unregister(ready.fd)
                            ended = connections.pop(ready.fd)
                            ended.socket.close()
                            fault = fault or ended.fault
                    elif connection := _accept(listener, make_server):
                        selector.register(connection.socket, selectors.EVENT_READ)
                        connections[connection.socket.fileno()] = connection
        finally:
            for connection in connections.values():
                connection.socket.close()
    return fault


def _accept(listener: socket.socket, make_server: ServerMaker) -> _Connection | None:
    """Accept a connection from our own user only, since an abstract socket has no permissions."""
    connection = _Connection(listener.accept()[0], make_server)
    if connection.user_id == os.geteuid():
        return connection
    connection.socket.close()
    return None

"""Passes accepted connections from the parent to a child, as file descriptors.

The parent deals connections out in turn. If the children shared the listening socket, one could
take a whole burst. With `SO_REUSEPORT`, a few connections can all hash to one process, those that
wait for a killed process are reset, and a second gateway could take the port unnoticed.

A child confirms each connection before it reads from it. Until then the parent keeps its own
descriptor, so that it can give the connection to another child.
"""

import errno
import os
import socket
from array import array
from contextlib import suppress

import trio

_OFFER, _TAKEN, _REFUSED = b"?", b"+", b"-"


async def hand_over(end: trio.socket.SocketType, connection: trio.SocketStream) -> bool:
    """Return whether the child took the connection. Raises `OSError` if it takes no more."""
    descriptor = array("i", [connection.socket.fileno()])
    await end.sendmsg([_OFFER], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, descriptor)])
    if not (answer := await end.recv(1)):
        raise BrokenPipeError
    return answer == _TAKEN


class HandoffListener(trio.abc.Listener[trio.SocketStream]):
    """The child's end, which takes the place of a listening socket."""

    def __init__(self, end: socket.socket) -> None:
        self._end = trio.socket.from_stdlib_socket(end)

    async def accept(self) -> trio.SocketStream:
        descriptors, offer = array("i"), b""
        with suppress(ConnectionError):
            room = socket.CMSG_SPACE(descriptors.itemsize)
            offer, ancillary, _, _ = await self._end.recvmsg(1, room)
        if not offer:
            await trio.sleep_forever()  # the parent has gone, and the child is about to stop
        for _, _, data in ancillary:
            descriptors.frombytes(data)
        with trio.CancelScope(shield=True), suppress(ConnectionError):
            await self._end.send(_TAKEN if descriptors else _REFUSED)
        if not descriptors:  # the kernel drops one that is over the limit; Trio pauses and retries
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        os.set_inheritable(descriptors[0], False)
        return trio.SocketStream(trio.socket.socket(fileno=descriptors[0]))

    async def aclose(self) -> None:
        self._end.close()
        await trio.lowlevel.checkpoint()

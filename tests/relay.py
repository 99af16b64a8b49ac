"""A TCP relay on loopback, whose connections can be cut or stalled."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.passes = lambda chunk, is_reply: True
        """Sees each chunk. If it returns False, the chunk is lost and its connection is cut."""
        self._sockets = set()
        self._flowing = threading.Event()
        self._flowing.set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _shut(self._listener)
        self._listener.close()
        self.cut()
        self.resume()

    def cut(self):
        """End every open connection. New ones are still taken."""
        for end in list(self._sockets):
            _shut(end)

    def stall(self):
        """Pass nothing on, and close nothing, as a broken network does."""
        self._flowing.clear()

    def resume(self):
        self._flowing.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[near], daemon=True).start()

    def _serve(self, near):
        with suppress(OSError), near, socket.create_connection(self._target) as far:
            self._sockets |= {near, far}
            back = threading.Thread(target=self._pass_on, args=[far, near, True], daemon=True)
            back.start()
            self._pass_on(near, far, False)
            back.join()
            self._sockets -= {near, far}

    def _pass_on(self, source, sink, is_reply):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(65536):
                self._flowing.wait()
                if not self.passes(chunk, is_reply):
                    break
                sink.sendall(chunk)
        _shut(source)
        _shut(sink)


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)

"""A TCP relay on 127.0.0.1 that makes the link to a real server slow, late, cut or dead."""

import queue
import socket
import threading
import time
from contextlib import suppress


def in_thread(action, *arguments):
    threading.Thread(target=action, args=arguments, daemon=True).start()


class Relay:
    """Passes connections on to `port`. Its attributes may be changed at any time."""

    def __init__(self, port):
        self.delay = 0.0  # seconds, in each direction
        self.bytes_per_second = None
        self.cut_after = None  # bytes from the server, on each connection
        self.cuts = 0
        self.answer = lambda request: None  # may return bytes to send in the server's place
        self.partitioned = False  # while true, every connection that is used dies silently
        self._target = port
        self._dead = set()
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        in_thread(self._accept)

    def drop_silently(self):
        """The open connections carry nothing more, and nobody is told. New ones work."""
        self._dead.update(self._sockets)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        hang_up(self._listener, *self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self._target))
                except OSError:
                    client.close()
                    continue
                self._sockets += [client, server]
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for source, sink in ((client, server), (server, client)):
                    pieces = queue.Queue(maxsize=64)
                    in_thread(self._read, source, pieces, source is client)
                    in_thread(self._write, source, sink, pieces)

    def _read(self, source, pieces, is_client):
        passed = 0
        with suppress(OSError):
            while data := source.recv(2**16):
                if is_client and (answer := self.answer(data)):
                    source.sendall(answer)
                    continue
                due = time.monotonic() + self.delay
                if not is_client and self.cut_after and passed + len(data) > self.cut_after:
                    self.cuts += 1
                    pieces.put((due, data[: self.cut_after - passed]))
                    break
                passed += len(data)
                pieces.put((due, data))
        pieces.put((0, None))

    def _write(self, source, sink, pieces):
        with suppress(OSError):
            while True:
                due, data = pieces.get()
                if self.partitioned:
                    self._dead.update((source, sink))
                if data is None:
                    break
                time.sleep(max(due - time.monotonic(), 0))
                if source not in self._dead:
                    sink.sendall(data)
                if self.bytes_per_second:
                    time.sleep(len(data) / self.bytes_per_second)
        if source not in self._dead:
            hang_up(source, sink)


def hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()

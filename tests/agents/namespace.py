"""Linux namespaces whose network is an empty loopback, and whose processes end with the test."""

import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

_UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
# The first process inside. It hides any settings that the agents have for the whole machine, hands
# a listening socket out, reaps orphans, and waits for the end.
_FIRST = """
import os, signal, socket, subprocess
for folder in filter(os.path.isdir, ["/etc/claude-code", "/etc/codex", "/etc/gemini-cli"]):
    subprocess.run(["mount", "-t", "tmpfs", "empty", folder], check=True)
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
test, listener = socket.socket(fileno=0), socket.create_server(("127.0.0.1", 0))
socket.send_fds(test, [b"!"], [listener.fileno()])
test.recv(1)
"""


@dataclass(frozen=True)
class Namespace:
    listener: socket.socket
    """Listens on the loopback inside, but is served from outside."""
    _pid: int

    def command(self, folder, *arguments):
        """Return the command that runs `arguments` inside."""
        own = f"/proc/{self._pid}/ns"
        return [
            shutil.which("nsenter"),
            *(f"--user={own}/user", f"--net={own}/net", f"--mount={own}/mnt"),
            *(f"--pid={own}/pid_for_children", "--preserve-credentials"),
            # With nsenter's own --wd, the folder would belong to the mounts outside.
            *("env", f"--chdir={folder}"),
            *map(str, arguments),
        ]


def is_available():
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        return False
    return subprocess.run([*_UNSHARE, "true"], capture_output=True, check=False).returncode == 0


@contextmanager
def namespace():
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen([*_UNSHARE, sys.executable, "-I", "-c", _FIRST], stdin=theirs)
    with process, ours:
        _, (descriptor,), _, _ = socket.recv_fds(ours, 1, 1)
        with socket.socket(fileno=descriptor) as listener:
            yield Namespace(listener, process.pid)

"""Follows the Dockerfile without a Docker engine: in a folder, on loopback, and not as root."""

import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.postgres import OWNER, free_port

ROOT = Path(__file__).parents[2]
_FOLDERS = re.compile(r"/opt/memhost|/var/lib/memhost|/run/secrets")


def instructions():
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    return re.findall(r"^([A-Z]+) +(.*)", text, re.MULTILINE)


class Image:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.settings = dict(instructions())
        self.entrypoint = json.loads(self.settings["ENTRYPOINT"])
        self.command = json.loads(self.settings["CMD"])
        self.health_check = json.loads(self.settings["HEALTHCHECK"].partition(" CMD ")[2])
        self._workdir = Path(self.local(self.settings["WORKDIR"]))
        # Root's own Python may be in its home folder, which no other user can enter.
        path = os.defpath if OWNER else os.environ["PATH"]
        self._environment = {"PATH": path, "HOME": str(folder / "nonexistent")}

    def local(self, text):
        """Move the container's folders, address and port to this test's own."""
        text = text.replace("0.0.0.0", "127.0.0.1")
        text = re.sub(rf"\b{self.settings['EXPOSE']}\b", str(self.port), text)
        return _FOLDERS.sub(lambda found: f"{self.folder}{found[0]}", text)

    def build(self):
        self._workdir.mkdir(parents=True)
        for path in (self.folder, self._workdir) if OWNER else ():
            shutil.chown(path, OWNER["user"])
        for name, value in instructions():
            if name == "COPY":
                self._copy(*value.split())
            elif name == "RUN":
                self._install(value)
            elif name == "ENV":
                value = self.local(value).replace("$PATH", self._environment["PATH"])
                self._environment |= dict(pair.split("=", 1) for pair in shlex.split(value))

    def _copy(self, *paths):
        *sources, target = paths
        for source in sources:
            assert f"!{source}" in (ROOT / ".dockerignore").read_text().splitlines()
            if (ROOT / source).is_dir():
                ignore = shutil.ignore_patterns("__pycache__")
                shutil.copytree(ROOT / source, self._workdir / target, ignore=ignore)
            else:
                shutil.copy(ROOT / source, self._workdir / target)

    def _install(self, script):
        user, group = self.settings["USER"].split(":")
        script = script.replace(f"-o {user} -g {group}", '-o "$(id -u)" -g "$(id -g)"')
        network = {k: v for k, v in os.environ.items() if re.match(r"(?i)PIP_|SSL_|\w+_PROXY", k)}
        ended = self.run(["sh", "-c", script], network)
        assert ended.returncode == 0, ended.stderr

    def _options(self, command, environment):
        return OWNER | {
            "args": [self.local(word) for word in command],
            "cwd": self._workdir,
            "env": self._environment | environment,
            "text": True,
        }

    def run(self, command, environment):
        options = self._options(command, environment)
        return subprocess.run(**options, capture_output=True, timeout=600)

    @contextmanager
    def started(self, command, environment):
        """Yield the gateway's URL, and then stop it as `docker stop` does."""
        options = self._options(self.entrypoint + command, environment)
        with subprocess.Popen(**options, stdout=subprocess.PIPE) as gateway:
            try:
                yield gateway.stdout.readline().split()[-1]
            finally:
                gateway.terminate()
        assert gateway.returncode == 0

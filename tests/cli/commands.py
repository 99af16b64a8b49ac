"""Running commands in this process."""

import io
import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from click.testing import CliRunner

from memhost import cli

EXAMPLES = str(Path(__file__).parents[2] / "examples" / "transcripts")


def memhost(*arguments, status=0, **options):
    result = CliRunner().invoke(cli.main, arguments, catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def as_json(*arguments, **options):
    return json.loads(memhost(*arguments, "--json", **options).stdout)


class Typed(io.BytesIO):
    """Standard input that passes for a terminal."""

    def isatty(self):
        return True


def in_a_terminal(command, *dialogue, **options):
    """Run a process on a real terminal, answer each (prompt, keys), and return what it showed."""
    import pty

    ours, theirs = pty.openpty()
    # Opening the terminal by its name makes it the new session's own, so that Ctrl-C works.
    script = ["sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(theirs), *command]
    shown, waiting, read_to = b"", list(dialogue), 0
    with subprocess.Popen(script, stdin=theirs, start_new_session=True, **options) as process:
        try:
            chunk = os.read(ours, 4096)
            os.close(theirs)
            while chunk:
                shown += chunk
                if waiting and waiting[0][0].encode() in shown[read_to:]:
                    read_to = len(shown)
                    os.write(ours, waiting.pop(0)[1].encode())
                chunk = b""
                with suppress(OSError):  # Linux raises at the end
                    chunk = os.read(ours, 4096)
            process.wait()
        finally:
            process.kill()
            os.close(ours)
    assert waiting == [], shown
    return re.sub(r"\x1b\[\d*m|\r", "", shown.decode())


MEMHOST = [sys.executable, "-m", "memhost"]

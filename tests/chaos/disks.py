"""Two ways to make a store's writes fail."""

import errno
import resource
import shutil
import subprocess
from contextlib import contextmanager

_SIZE = 2 * 1024**3
_SLACK = 8 * 1024**2


def mount_tmpfs(folder, stack):
    """Returns whether it was allowed. The stack unmounts it."""
    command = ["mount", "-t", "tmpfs", "-o", f"size={_SIZE},mode=700", "memhost-chaos", folder]
    if subprocess.run(command, capture_output=True, check=False).returncode:
        return False
    stack.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
    return True


@contextmanager
def filled(tmpfs):
    """It is shrunk first, so that filling it takes little memory."""
    ballast = tmpfs / "ballast"
    _resize(tmpfs, shutil.disk_usage(tmpfs).used + _SLACK)
    try:
        with ballast.open("wb", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(64 * 1024))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
        yield
    finally:
        ballast.unlink(missing_ok=True)
        _resize(tmpfs, _SIZE)


def _resize(tmpfs, size):
    subprocess.run(["mount", "-o", f"remount,size={size}", tmpfs], check=True)


@contextmanager
def writes_forbidden(pids):
    """Every write to a file fails with EFBIG, as Python ignores the signal that comes with it."""
    before = {pid: resource.prlimit(pid, resource.RLIMIT_FSIZE) for pid in pids}
    try:
        for pid, (_, hard) in before.items():
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, hard))
        yield
    finally:
        for pid, limits in before.items():
            resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)


def forbid_writes_for_good(pids, owner):
    """As the processes' owner: in a container even root may not limit another user's."""
    for pid in pids:
        command = ["prlimit", "--fsize=0:", f"--pid={pid}"]
        # It fails for a process that has just ended.
        subprocess.run(
            command, user=owner.st_uid, group=owner.st_gid, capture_output=True, check=False
        )

"""A throw-away PostgreSQL server that is reached through PgBouncer in transaction mode."""

import shutil
import socket
import subprocess
import time

from tests import postgres

# Each transaction gets the next server connection, wiped clean, so any session state is lost.
_SETTINGS = """[databases]
* = host=127.0.0.1 port={server_port}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users
log_connections = 0
log_disconnections = 0
pool_mode = transaction
server_round_robin = 1
server_reset_query = DISCARD ALL
server_reset_query_always = 1
"""


class PooledCluster(postgres.Cluster):
    """Its `port` and `url` are the pooler's."""

    def __enter__(self):
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        super().__enter__()
        server_port, self.port = self.port, postgres.free_port()
        settings = _SETTINGS.format(server_port=server_port, port=self.port)
        (self.folder / "pgbouncer.ini").write_text(settings)
        (self.folder / "users").write_text('"test" ""\n')
        try:
            self._pooler = subprocess.Popen(
                [program, "pgbouncer.ini"], cwd=self.folder, **postgres.OWNER
            )
            self._wait_until_listening()
        except BaseException:
            super().__exit__()
            raise
        return self

    def _wait_until_listening(self):
        while self._pooler.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.02)
        raise RuntimeError(f"PgBouncer ended with status {self._pooler.returncode}")

    def __exit__(self, *_):
        self._pooler.kill()
        self._pooler.wait()
        super().__exit__()

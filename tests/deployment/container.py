"""The commands of the Dockerfile and the compose file give a gateway that works.

They install every dependency, so only `.ci/run` names this file. It needs `docker-compose`.
"""

import json
import os
import secrets
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

import httpx
import pytest
import trustme
from psycopg.sql import SQL, Identifier

from tests import postgres
from tests.deployment.image import ROOT, Image


@pytest.fixture(scope="module")
def image():
    with tempfile.TemporaryDirectory(prefix="memhost-image-") as folder:
        image = Image(Path(folder))
        image.build()
        yield image


def compose_config(folder, **variables):
    shutil.copy(ROOT / "compose.yaml", folder)
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **variables}
    command = ["docker-compose", "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def assert_remembers_across_a_restart(image, command, health_check, environment, ca_file=""):
    def is_healthy():
        return image.run(health_check, environment).returncode == 0

    def client(url, *arguments):
        ended = image.run(["memhost", *arguments], {**as_client, "MEMHOST_URL": url})
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    config = image.folder / "client.toml"
    config.write_text(f"[remote]\nca_file = '{ca_file}'\n")
    assert not is_healthy()
    with image.started(command, environment) as url:
        assert is_healthy()
        created = image.run(["memhost", "token", "create", "--runtime", "ann"], environment)
        as_client = {"MEMHOST_TOKEN": created.stdout.strip(), "MEMHOST_CONFIG": str(config)}
        client(url, "remember", "Deploy only on Tuesdays.")
        trust = ssl.create_default_context(cafile=ca_file or None)
        page = httpx.get(url, verify=trust, follow_redirects=True, trust_env=False)
        assert '<script type="module"' in page.text
    with image.started(command, environment) as url:
        assert "Deploy only on Tuesdays." in client(url, "context", "deploy")


def test_the_image_keeps_its_memory_in_the_volume(image):
    assert int(image.settings["USER"].split(":")[0]) != 0
    assert_remembers_across_a_restart(image, image.command, image.health_check, {})
    assert Path(image.local(image.settings["VOLUME"]), "workspaces", "default.db").exists()


def test_the_compose_file_asks_for_a_password(tmp_path):
    ended = compose_config(tmp_path)
    assert ended.returncode != 0
    assert "put POSTGRES_PASSWORD in .env" in ended.stderr


def create_database(cluster, settings):
    """Do what PostgreSQL's image does with these variables."""
    user, name = Identifier(settings["POSTGRES_USER"]), Identifier(settings["POSTGRES_DB"])
    password = settings["POSTGRES_PASSWORD"]
    postgres.sql(cluster.url(), SQL("CREATE USER {} PASSWORD {}").format(user, password))
    postgres.sql(cluster.url(), SQL("CREATE DATABASE {} OWNER {}").format(name, user))
    cluster.stop("fast")
    (cluster.folder / "data" / "pg_hba.conf").write_text(
        "host all all 127.0.0.1/32 scram-sha-256\n"
    )
    cluster.start()


def test_the_compose_file_serves_postgres_over_tls(image, tmp_path, needs_postgres):
    ended = compose_config(tmp_path, POSTGRES_PASSWORD=f"@/: {secrets.token_hex(8)}")
    assert (ended.returncode, ended.stderr) == (0, "")
    config = json.loads(ended.stdout)
    gateway, database = config["services"]["gateway"], config["services"]["database"]
    assert [port["target"] for port in gateway["ports"]] == [int(image.settings["EXPOSE"])]
    assert "ports" not in database

    authority, ca_file = trustme.CA(), image.folder / "ca.pem"
    authority.cert_pem.write_to_path(ca_file)
    issued = authority.issue_cert("127.0.0.1")
    files = {"cert.pem": issued.cert_chain_pems[0], "key.pem": issued.private_key_pem}
    mounted = Path(image.local("/run/secrets"))
    mounted.mkdir(parents=True)
    for name in (secret["source"] for secret in gateway["secrets"]):
        files[Path(config["secrets"][name]["file"]).name].write_to_path(mounted / name)

    with postgres.Cluster() as cluster:
        create_database(cluster, database["environment"])
        environment = {
            name: value.replace("@database:5432/", f"@127.0.0.1:{cluster.port}/")
            for name, value in gateway["environment"].items()
        }
        assert "@127.0.0.1:" in environment["MEMHOST_DATABASE_URL"]
        _, program, *arguments = database["healthcheck"]["test"]
        ready = [postgres.programs() / program, *arguments, f"--port={cluster.port}"]
        subprocess.run(ready, check=True)

        command, (_, *health_check) = gateway["command"], gateway["healthcheck"]["test"]
        assert_remembers_across_a_restart(image, command, health_check, environment, ca_file)
        with image.started(command, environment) as url:
            assert url.startswith("https://")
            cluster.stop()
            assert image.run(health_check, environment).returncode == 1

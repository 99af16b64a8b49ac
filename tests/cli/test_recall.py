import json

import httpx

from tests.cli.commands import as_json, memhost
from tests.gateways import gateway_in_a_thread


def test_recording_and_the_ways_to_look():
    memhost("record", "interaction", "--user", "Never flush the cache.", "--worker", "ops")
    memhost(
        "record", "episode", "Fix the cache", "-a", "Read", "-a", "Edit", "--failed", "--tag", "x"
    )
    memhost("record", "interaction", status=2)
    assert "- [request/no-flush-cache, " in memhost("suggestions", "cache").stdout
    assert [
        hit["kind"] for hit in as_json("query", "cache", "--where", "outcome=failed")["items"]
    ] == ["episode"]
    assert len(as_json("timeline", "--worker", "ops", "--since", "2020-01-01")["items"]) == 2
    assert "Fix the cache" in memhost("index", "--tag", "x").stdout
    assert as_json("context", "cache", "--task", "review")["task_type"] == "review"
    assert as_json("stats")["spending"]["calls"] == 5
    assert "discovery" in memhost("stats").stdout


def test_a_tokens_workspaces_bound_what_is_listed_and_inherited(data):
    for name in ("team", "shop"):
        memhost(
            "record", "interaction", "--user", f"We decided to use {name}db for carts.", "-w", name
        )
    memhost("parent", "team", "-w", "shop")
    assert "cycle" in memhost("parent", "shop", "-w", "team", status=1).stderr
    assert "teamdb-carts@team" in memhost("query", "carts", "-w", "shop").stdout
    memhost("promote", "decision", "shopdb-carts", "-w", "shop", "--to", "team")
    assert "in shop" in memhost("why", "decision", "shopdb-carts", "-w", "team").stdout
    assert memhost("workspaces").stdout.splitlines()[-1].split() == ["(all)", "2", "5", "0", "7"]

    token = memhost("token", "create", "--runtime", "ci", "-w", "shop").stdout.strip()
    with gateway_in_a_thread(data_dir=data) as (url, _):
        remotely = ("--url", url, "--token", token)
        assert [w["workspace_id"] for w in as_json("workspaces", *remotely)["items"]] == ["shop"]
        shown = memhost("context", "carts", "-w", "shop", *remotely)
        assert ("teamdb" in shown.stdout, "team was left out" in shown.stderr) == (False, True)
        headers = {"Authorization": f"Bearer {token}", "Memhost-Reach": "*,team"}
        listed = httpx.post(f"{url}/v1/workspace.list", headers=headers).json()
        assert [w["workspace_id"] for w in listed["items"]] == ["shop"]
        assert httpx.post(f"{url}/v1/workspace.list").status_code == 401
        token = memhost("token", "create", "--runtime", "ci", "--allow", "write").stdout.strip()
        assert (
            "permission_denied"
            in memhost("workspaces", "--url", url, "--token", token, status=1).stderr
        )


def test_the_recall_benchmark_counts_the_evidence_that_came_back(tmp_path):
    turns = [
        {"session_id": name, "turn_id": name, "observed_at": "2026-03-01T00:00:00Z", "text": name}
        for name in ("heron", "plover")
    ]
    questions = [{"question": "heron", "evidence": ["heron", "plover"]}]
    file = tmp_path / "birds.json"
    file.write_text(json.dumps({"turns": turns, "questions": questions}), "utf-8-sig")
    figures = as_json("bench", "recall", str(tmp_path), "--scale", "10")
    assert (figures["overall"]["recall_at_10"], figures["overall"]["recall_in_context"]) == (
        0.5,
        0.5,
    )
    assert "0.500" in memhost("bench", "recall", str(file)).stdout
    file.write_text('{"turns": []}')
    assert "birds.json: turns" in memhost("bench", "recall", str(file), status=1).stderr

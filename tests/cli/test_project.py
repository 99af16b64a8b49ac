from tests.cli.commands import as_json, memhost


def test_a_ticket_is_claimed_and_finished_by_the_id_of_its_claim():
    made = memhost("ticket", "create", "Fix \x1b[2J", "--state", "queued", "-d", "-", input="Why")
    ticket = made.stdout.strip()
    claim = ("--claim", as_json("ticket", "claim")["claim_id"])
    assert "no ticket is free" in memhost("ticket", "claim", status=1).stderr
    assert "ticket_claimed" in memhost("ticket", "move", ticket, "done", status=1).stderr
    memhost("ticket", "renew", ticket, *claim)
    memhost("ticket", "edit", ticket, "--priority", "P1", "--set", "area=auth", *claim)
    memhost("ticket", "move", ticket, "done", "--resolution", "Fixed.", *claim)
    shown = memhost("ticket", "show", ticket).stdout
    assert [text in shown for text in ("\x1b", "  Why", "P1", "  Fixed.")] == [False, *[True] * 3]
    memhost("metadata", "no-value", status=2)


def test_the_target_of_a_relation_is_a_ticket_id_in_any_case():
    for name in ("API-1", "API-2"):
        memhost("ticket", "create", name, "--id", name)
    [relation] = as_json("ticket", "relate", "API-1", "blocks", "API-2")["relations"]
    assert (relation["source"], relation["target"]) == ("api-1", "api-2")
    assert "--workspace" in memhost("doctor", "-w", "API-1", status=2).stderr

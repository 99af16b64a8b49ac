import click
import pytest
from click.testing import CliRunner

from memhost import cli

GROUPS = {(): cli.main} | {
    (name,): group for name, group in cli.main.commands.items() if isinstance(group, click.Group)
}


@pytest.mark.parametrize("path", GROUPS, ids=lambda path: " ".join(("memhost", *path)))
def test_help_lists_every_command_once_and_cuts_no_sentence(path):
    shown = CliRunner().invoke(cli.main, [*path, "--help"]).stdout
    rows = [line.split("  ")[1] for line in shown.splitlines() if line.startswith("  ")]
    assert [name for name in GROUPS[path].commands if rows.count(name) != 1] == []
    assert "..." not in shown.partition("\n")[2]

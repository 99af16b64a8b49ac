"""Running commands in this process."""

import json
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

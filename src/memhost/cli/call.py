"""`memhost call`."""

import json
import sys

import click

from memhost.cli.invocation import Invocation
from memhost.cli.terminal import print_json


async def call(run: Invocation, operation: str, request: str) -> None:
    try:
        fields = json.loads(sys.stdin.buffer.read() if request == "-" else request)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"not valid JSON: {error}", param_hint="JSON") from None
    if not isinstance(fields, dict):
        raise click.BadParameter("must be an object, such as {}", param_hint="JSON")
    async with run.client() as client:
        print_json(await client.call(operation, **fields))

"""`memhost call`."""

import json

import click

from memhost.cli.invocation import Invocation
from memhost.cli.terminal import print_json


async def call(run: Invocation, operation: str, request: str | bytes) -> None:
    try:
        fields = json.loads(request)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"not valid JSON: {error}", param_hint="JSON") from None
    if not isinstance(fields, dict):
        raise click.BadParameter("must be an object, such as {}", param_hint="JSON")
    async with run.client() as client:
        print_json(await client.call(operation, **fields))

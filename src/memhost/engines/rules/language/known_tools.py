"""Well-known tools, so that "Docker for tests" is not taken to displace "pytest for tests"."""

from functools import cache

import snowballstemmer

_ALIASES = {
    "postgresql": "postgres",
    "mongo": "mongodb",
    "k8s": "kubernetes",
    "golang": "go",
    "node.js": "node",
    "nodejs": "node",
    "js": "javascript",
    "ts": "typescript",
    "db": "database",
    "repo": "repository",
    "deps": "dependencies",
    "docs": "documentation",
    "prod": "production",
    "written": "write",
    "kept": "keep",
    "chosen": "choose",
    "built": "build",
    "ran": "run",
    "sent": "send",
}

# Each line is one job. A tool that does two jobs is on two lines.
_FAMILIES = (
    "postgres mysql mariadb sqlite mongodb dynamodb redis valkey memcached s3 elasticsearch",
    "postgres mysql mongodb dynamodb cockroachdb cassandra spanner aurora oracle firestore",
    "postgres clickhouse bigquery snowflake redshift duckdb",
    "postgres elasticsearch opensearch meilisearch typesense algolia solr",
    "redis valkey memcached dragonfly memory cookies",
    "s3 gcs r2 minio disk",
    "kafka rabbitmq nats sqs redis postgres celery pulsar kinesis sidekiq rq dramatiq bullmq",
    "pytest unittest jest vitest mocha junit jasmine ava",
    "playwright cypress selenium",
    "ruff flake8 pylint eslint biome",
    "ruff black prettier biome",
    "mypy pyright",
    "npm pnpm yarn bun",
    "pip poetry uv pipenv conda",
    "docker podman kubernetes nomad",
    "terraform opentofu pulumi cloudformation cdk",
    "vite webpack rollup esbuild parcel turbopack rspack",
    "sentry rollbar bugsnag datadog",
    "grafana kibana datadog",
    "prometheus datadog cloudwatch",
    "stripe paddle adyen braintree paypal",
    "react vue svelte angular htmx solid preact",
    "tailwind bootstrap sass",
    "django flask fastapi express rails fastify nestjs litestar",
    "python go rust java kotlin ruby javascript typescript node bash",
    "json yaml toml xml csv protobuf parquet avro msgpack",
    "markdown asciidoc rst html",
    "english japanese chinese german french spanish portuguese italian dutch korean russian",
    "utc jst pst local",
)

# Stems of units.
_DIMENSIONS = (
    "ms s second minut hour day week month year 秒 分 時間 日 天 分钟 小时",
    "kb mb gb kib mib gib",
    "char charact column",
    "am pm",
)


def canonical(word: str) -> str:
    return _ALIASES.get(word, word)


def is_a_tool(word: str) -> bool:
    name = canonical(word.lower())
    return any(name in family.split() for family in _FAMILIES)


def dimension(unit: str) -> str:
    """Return a key that is equal for units that measure the same thing."""
    return next((units for units in _DIMENSIONS if unit in units.split()), unit)


def may_be_rivals(one: frozenset[str], other: frozenset[str], *, broad: bool) -> bool:
    """Return whether two sets of stems may name tools for the same job.

    Known tools must share a job. Unknown ones are assumed to, unless their purpose is broad.
    """
    amounts = all(any(term[0].isdigit() for term in terms) for terms in (one, other))
    jobs = [job for job in _jobs() if job & (one | other)]
    if jobs:
        return any(job & one and job & other for job in jobs)
    return amounts or not broad


@cache
def _jobs() -> list[frozenset[str]]:
    stemmer = snowballstemmer.stemmer("english")
    return [frozenset(stemmer.stemWords(family.split())) for family in _FAMILIES]

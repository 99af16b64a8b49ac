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
    "kafka rabbitmq nats sqs redis postgres celery",
    "pytest unittest jest vitest mocha junit",
    "playwright cypress selenium",
    "ruff flake8 pylint eslint biome",
    "ruff black prettier biome",
    "mypy pyright",
    "npm pnpm yarn bun",
    "pip poetry uv pipenv conda",
    "docker podman kubernetes nomad",
    "terraform pulumi cloudformation",
    "react vue svelte angular htmx",
    "tailwind bootstrap sass",
    "django flask fastapi express rails",
    "python go rust java kotlin ruby javascript typescript node bash",
    "json yaml toml xml csv protobuf parquet",
    "english japanese chinese german french spanish",
    "utc jst pst",
)


def canonical(word: str) -> str:
    return _ALIASES.get(word, word)


def may_be_rivals(one: frozenset[str], other: frozenset[str]) -> bool:
    """False if both sets of stems name known tools and those do different jobs."""
    jobs = [job for job in _jobs() if job & one]
    return not jobs or any(job & other for job in jobs) or not any(job & other for job in _jobs())


@cache
def _jobs() -> list[frozenset[str]]:
    stemmer = snowballstemmer.stemmer("english")
    return [frozenset(stemmer.stemWords(family.split())) for family in _FAMILIES]

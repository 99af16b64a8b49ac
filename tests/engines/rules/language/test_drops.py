import pytest

from memhost.engines.rules.language import find_drops


@pytest.mark.parametrize(
    ("message", "old", "new", "scope"),
    [
        ("we dropped stripe, it's adyen now", "stripe", "adyen", ""),
        ("FYI we’ve ditched Jest in favour of Vitest.", "Jest", "Vitest", ""),
        ("we ditched stripe for adyen", "stripe", "adyen", ""),
        ("dropped jenkins last week", "jenkins", "", ""),
        ("We decided to drop Python 3.9 support.", "Python 3.9", "", ""),
        ("We dropped Stripe, can you delete its keys?", "Stripe", "", ""),
        ("We removed the Stripe integration from the project.", "Stripe", "", ""),
        ("We migrated from Travis CI to GitHub Actions.", "Travis CI", "GitHub Actions", ""),
        ("we switched to pnpm from yarn", "yarn", "pnpm", ""),
        ("We moved sessions from Redis to Postgres.", "Redis", "Postgres", "sessions"),
        ("We're moving away from Heroku.", "Heroku", "", ""),
        ("We no longer use Redis for sessions.", "Redis", "", "sessions"),
        ("we don't have `make lint` anymore", "make lint", "", ""),
        ("I replaced moment with dayjs.", "moment", "dayjs", ""),
        ("I renamed config.py to settings.py.", "config.py", "settings.py", ""),
        ("Celery is no longer used.", "Celery", "", ""),
        ("Flake8 has been replaced by Ruff.", "Flake8", "Ruff", ""),
        ("Stripe から Adyen に移行しました。", "Stripe", "Adyen", ""),
        ("Stripe はもう使っていません。", "Stripe", "", ""),
        ("我们不再使用 Stripe，改用 Adyen。", "Stripe", "Adyen", ""),
        ("我们已经从 Stripe 迁移到 Adyen 了。", "Stripe", "Adyen", ""),
    ],
)
def test_a_report_names_what_went_and_what_came(message, old, new, scope):
    [drop] = find_drops(f"Good morning.\n\n{message}")
    assert (drop.old, drop.new, drop.scope, drop.quote) == (old, new, scope, message)


@pytest.mark.parametrize(
    "message",
    [
        "Should we drop Stripe?",
        "Have we dropped Stripe?",
        "we removed the doc link?",
        "If we dropped Stripe, how long would it take.",
        "I wish we dropped Stripe.",
        "Maybe we dropped Stripe.",
        "We haven't dropped Stripe.",
        "We never dropped Stripe.",
        "We almost dropped Stripe.",
        "Bob said we dropped Stripe.",
        "They dropped Stripe.",
        "Drop Stripe.",
        "Move sessions from Redis to Postgres.",
        "I accidentally deleted Makefile.",
        "I removed Redis for now.",
        "We dropped Stripe but then we added it again.",
        "I deleted the branch.",
        "I removed comments.",
        "I deleted node_modules.",
        "We dropped it.",
        "The button is gone.",
        'Log "we dropped Stripe" there.',
        "> We dropped Stripe.",
        "Their changelog says:\nWe dropped Stripe.",
        "Translate this. We dropped Stripe.",
        "Stripe を廃止したらどうなりますか？",
        "如果我们不再使用 Stripe，会怎样？",
    ],
)
def test_questions_orders_slips_and_small_edits_report_nothing(message):
    assert find_drops(message) == []

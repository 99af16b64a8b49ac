import pytest

from memhost.text.reactions import is_correction, is_follow_up, is_refusal


@pytest.mark.parametrize(
    ("text", "refuses", "corrects", "follows_up"),
    [
        ("no, don't do that", True, True, True),
        ("Nope. Keep the queue as it was", True, True, True),
        ("wait, that’s not what I asked for", True, True, True),
        ("revert this", True, True, True),
        ("违反了吗？不对", False, False, False),
        ("不对，用 pnpm", True, True, True),
        ("use pnpm instead", False, True, True),
        ("no, that's fine", False, False, True),
        ("No tests cover the importer yet", False, False, False),
        ("Stop the server when the config changes", False, False, False),
        ("Undo should also restore the cursor position", False, False, False),
        ("yup", False, False, True),
        ("fix 4", False, False, True),
        ("Yes, go ahead with option B", False, False, True),
        ("it still doesn't work", False, False, True),
        ("続けて", False, False, True),
        ("fix the login page", False, False, False),
    ],
)
def test_how_a_message_reacts(text, refuses, corrects, follows_up):
    found = (is_refusal(text), is_correction(text), is_follow_up(text))
    assert found == (refuses, corrects, follows_up)

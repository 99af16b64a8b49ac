"""What the index is given for a text."""

import pytest

from memhost.text.terms import indexable


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Plain words, ALL CAPS", "Plain words, ALL CAPS"),
        (
            "call refreshToken(HTTPServer)",
            "call refreshToken(HTTPServer) refresh Token HTTP Server",
        ),
        ("old_refreshToken x2Y", "old_refreshToken x2Y old refresh Token x2 Y"),
        ("Київ’s getUser", "київ’s getuser get User"),
        ("Łódź, Київ", "lodz, київ"),
        ("Café 東京都", "cafe  東京 京都 都 "),
    ],
)
def test_text_is_folded_and_spaced_and_names_are_followed_by_their_parts(text, expected):
    assert indexable(text) == expected

"""Tell whether a sentence is in the first person singular."""

import re

# A lone "i" is no pronoun in "-i", "i.e.", "I/O", "a[i]" or "my-app".
_ENGLISH = r"(?<![\w./\\@$\[-])(?:i|im|ive|me|my|mine|myself)(?![\w/\\=\]-]|\.\w)"
_JAPANESE = r"(?:私|僕|俺|わたし|あたし|ぼく)(?!たち|達|ども|ら|[立有的用物])"
_CHINESE = r"(?<![自怪])我(?![们們々が方司国國慢])|本人(?!確認)"
_FIRST_PERSON = re.compile(f"{_ENGLISH}|{_JAPANESE}|{_CHINESE}", re.IGNORECASE | re.ASCII)
_CODE = re.compile(r"`[^`]*`")


def is_about_the_speaker(sentence: str) -> bool:
    """Return whether it has "I", "me" or "my", in English, Japanese or Chinese, outside code."""
    return _FIRST_PERSON.search(_CODE.sub(" ", sentence)) is not None

"""The words that mark a name as that of a secret, for settings and flags alike."""

import re

from memhost.redaction.rules.rule import any_word

KEY_KINDS = any_word(
    """api access private secret signing encryption master licen[cs]e auth account client app
    subscription shared deploy admin service hmac jwt"""
)
SECRET_WORD = (
    rf"(?:pass(?:word|wd|phrase|code)|secret|token|credentials?|{KEY_KINDS}[_-]?keys?|mnemonic)"
)

# Names of a secret's attributes, such as its path or expiry, whose values are not secret.
HARMLESS_NAME = re.compile(
    r"(?:has|is|use|show|needs?|require)_.*|.*bypass|existing_?secret|oldpwd|.*_"
    + any_word(
        """budget count limit file path dir env var name id url uri endpoint type ttl expiry
        expiration lifetime seconds minutes hours days ms length len size header prefix regex re
        pattern enabled required field arn timeout policy algorithm"""
    ),
    re.IGNORECASE,
)

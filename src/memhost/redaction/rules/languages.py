"""Find passwords after the word for one in other languages, in an assignment or a sentence."""

import json
import re
import unicodedata

from memhost.redaction.rules import assignments, values
from memhost.redaction.rules.rule import ESCAPE, QUOTE, WINDOW, Rule, Span, any_word, line_before

# These also end compounds, as in "Datenbankpasswort". An underscore is a space or other separator.
_COMPOUNDING = """passwort paßwort kennwort wachtwoord lösenord lösenordet passord passordet
    adgangskode adgangskoden kodeord kodeordet salasana salasanani jelszó jelszavam"""
_SEPARATE = """contraseña contrasena contrasenya senha palavra_passe mot_de_passe mdp
    parola_d'ordine parola parolă parolam şifre şifrem şifresi sifre hasło haslo heslo geslo lozinka
    пароль пароля паролем парола лозинка κωδικός_πρόσβασης kata_sandi kata_laluan mật_khẩu
    mat_khau รหัสผ่าน पासवर्ड كلمة_المرور كلمة_السر رمز_عبور סיסמה סיסמא"""
# These have other senses: a Markov decision process, Italian for "word", and "of the password".
_AMBIGUOUS = ("mdp", "parola", "пароля")
_IS = any_word(
    """ist lautet war es era será é e' è est sera c'est is är er on to je jest este adalah là
    это теперь будет був це είναι คือ है هي هو היא - – —"""
)
_NOW = any_word("jetzt nun ahora agora maintenant désormais ora nu teraz теперь это auf a para на")
# What a form or a sentence says about a password, and words that begin a longer remark.
_REMARK = re.compile(
    r"""\w{1,3} | (?:in|un|on|не)?(?:
        [ck]?orr?e[ck]?t | v[aá]lid | segur | sicher | sicur | g[uü]ltig | geldig | obl?r?igat
      | requ[ei] | n[eé]ce[s]+[aá] | op[ct]ion | facultati | expir | caduc | errad | errat | erron
      | sbagliat | scadut | richiest | falsch | richtig | erforderlich | notwendig | abgelaufen
      | bekannt | bekend | vergessen | verplicht | verlopen | onjuist | d[eé]bil | fraca
      | faible | schwach | demasiad | diferent | différent | distint | mism | mesm | nieprawid
      | wymagan | błędn | верн | правильн | обязател | ист[её]к | устар | измен | сброш | слишком
      | должен | нуж | пуст | yanlış | hatalı | gerekli | zorunlu | geçersiz | mínim | minim
      | obblig | mindest | минимум | important | wichtig | compromet | temporal | provis )[^\W\d]*
    | leer|kurz|lang|stark|nicht|bitte|siehe|keine?s?|eine?|noch|corta|curta|larga|longa|fuerte
    | forte?|vacía|vazia|vide|court|long|trop|muito|mauvais|voir|nueva|nova|salah|wajib|fout
    | pflicht|personal|pessoal|simples?|unique|[uú]nica|pend[ei]+nte""",
    re.IGNORECASE | re.VERBOSE,
)
# Likely adjectives. After "is" they describe the password, but after a colon they may be one.
_ADJECTIVE = re.compile(
    r"geheim|secret[aeo]|секрет|(?:ge|ver)[^\W\d]{3,}[td]"
    r"|[^\W\d]{3,}(?:ad[ao]|id[ao]|ée?|lich|mente?|ый|ий|ой|ен|ан|тся"
    r"|[ai]ble|[áí]vel|[aáó]ri[ao]|[ao]ire|atori[ao]|iv[aeo]|(?<!f)isch|baa?r)"
)
# A password is often followed by one of these, or by the next label. Other words make a sentence.
_AFTER_PASSWORD = any_word(
    """und oder für bitte y e o ou para por et pour en voor и или для а i oraz dla ve için
    and or for danke gracias obrigad[ao] merci спасибо логин login"""
)
_SENTENCE_GOES_ON = re.compile(rf" (?!{_AFTER_PASSWORD}\b)[^\W\d_]++(?![\w-]*+ ?[:=])", re.I)


def _spellings(words: str) -> str:
    """Return a pattern for the words, also with decomposed accents and as JSON escapes them."""
    found = set()
    for word in words.split():
        found |= {word, unicodedata.normalize("NFD", word), word.replace("i", "İ")}
        found |= {json.dumps(cased)[1:-1] for cased in (word, word.capitalize(), word.upper())}
    longest_first = sorted(found, key=lambda word: (-len(word), word))
    return "|".join(longest_first).replace("\\", r"\\+").replace("_", "[ _-]?")


_ENDS_COMPOUND = re.compile(_spellings(_COMPOUNDING) + "|รหัสผ่าน", re.IGNORECASE)
# Arabic and Hebrew attach "the" and "and" to a word.
_INSIDE_WORD = re.compile(r"[^\W\d_وה]\Z")
_AFTER_ESCAPE = re.compile(rf"(?:{ESCAPE})\Z")
_OPERATOR = rf"(?:{QUOTE}\]?|\*\*)?[ \t]*(?:=>|:=|[:=：])(?:\*\* )?[ \t]*"
_ASSIGNED = re.compile(rf"(?:_[A-Za-z0-9]{{1,12}}){{0,2}}{_OPERATOR}")
_SPACE = r"[ \u00a0]"
# Whose password it is: "de la base de datos".
_OWNER = rf"(?:{_SPACE}[^\s:=,;!?\"`]{{0,39}}[^\s:=,;!?\"`.]){{0,6}}?"
_STATED = re.compile(
    rf"{_OWNER}(?:{_SPACE}{_IS}(?: {_NOW})?(?:{_SPACE}?:)?{_SPACE}+|{_SPACE}?[:=]{_SPACE}*|คือ *)",
    re.IGNORECASE,
)
_NEXT_WORD = re.compile(rf"(?:{_SPACE}[^\W\d]{{1,20}}){{0,4}}{_SPACE}+")
_NEXT_CELL = re.compile(r"(?:\*\*)?[ \t]*(?:\||-?>|→|\) ?:)[ \t]*")
_PIN = re.compile(r"\d{6,}")
_ENDS_CLAUSE = re.compile(r"[.,;)\"]|[ \t]*(?:$|\\+[n\"])", re.MULTILINE)
_LETTERS_AND_DIGITS = re.compile(r"(?=.*\d)(?=.*[^\W\d_]{2})\S{6,}")
_NAME_OR_QUANTITY = re.compile(r"[~.]*/.*|.*\.[a-z]{1,4}|\d+-[^\W\d]+|\w+\(.*|[A-Z]{2,6}-\d+")


def _is_remark(word: str) -> bool:
    return bool(_REMARK.fullmatch(word.rstrip("!?")) and not any(map(str.isdigit, word)))


def _is_password_like(word: str) -> bool:
    is_name = values.TERM.fullmatch(word) or _NAME_OR_QUANTITY.fullmatch(word)
    return not is_name and bool(values.looks_random(word) or _LETTERS_AND_DIGITS.fullmatch(word))


def _is_prose_or_code(text: str, start: int, name: str, operator: str, value: values.Value) -> bool:
    """Return whether what follows a name and its operator is a sentence, a label or a variable."""
    if value.quoted:
        return value.text == name.capitalize() != name
    if ":" not in operator:
        is_variable = value.text.replace("_", "").isalpha() and name in value.text.split("_")
        return is_variable and not name.isupper()
    is_setting = name.islower() and not any(map(str.isspace, line_before(text, start).lstrip(" -")))
    is_word = value.text.isalpha() and value.text[1:].islower()
    return bool(is_word and not is_setting and _SENTENCE_GOES_ON.match(text, value.span.end))


def _stated(text: str, at: int, *, is_direct: bool) -> Span | None:
    """Find the value after "is". A plain word counts only if it ends its clause."""
    value = values.read_value(text, at)
    if not value or _is_remark(value.text):
        return None
    is_word = value.text.isalpha() and len(value.text) >= 6 and not _ADJECTIVE.fullmatch(value.text)
    is_last = is_direct and is_word and _ENDS_CLAUSE.match(text, value.span.end)
    is_secret = _is_password_like(value.text) or (is_direct and value.quoted) or is_last
    return values.hide(text, at) if is_secret else None


def _password(text: str, start: int, end: int) -> Span | None:
    before = text[max(0, start - 12) : start]
    if _INSIDE_WORD.search(before) and not _AFTER_ESCAPE.search(before):
        is_camel_case = before[-1].islower() and text[start].isupper()
        if not is_camel_case and not _ENDS_COMPOUND.fullmatch(text, start, end):
            return None
    name = text[start:end]
    is_ambiguous = name.lower() in _AMBIGUOUS
    if assigned := _ASSIGNED.match(text, end, end + WINDOW):
        value = values.read_value(text, assigned.end())
        if value and ":" in assigned[0] and _is_remark(value.text):
            return None
        if value and _is_prose_or_code(text, start, name, assigned[0], value):
            return None
        is_in_sentence = ":" in assigned[0] and line_before(text, start).strip()[-1:].isalpha()
        is_doubtful = is_ambiguous and is_in_sentence and before.endswith(" ")
        if value and is_doubtful and not _is_password_like(value.text):
            return None
        return assignments.assigned(text, start, assigned.end())
    stated = _STATED.match(text, end, end + WINDOW)
    # After many words, the verb may belong to another subject.
    is_direct = bool(stated and stated[0].count(" ") <= 7 and not is_ambiguous)
    if stated and (span := _stated(text, stated.end(), is_direct=is_direct)):
        return span
    beside = _NEXT_CELL.match(text, end) or _NEXT_WORD.match(text, end, end + WINDOW)
    value = values.read_value(text, beside.end()) if beside else None
    if not beside or not value:
        return None
    has_words_between = any(map(str.isalpha, beside[0]))
    if is_ambiguous and has_words_between:
        return None
    is_pin = _PIN.fullmatch(value.text) and not has_words_between
    is_mixed = _LETTERS_AND_DIGITS.fullmatch(value.text) and _is_password_like(value.text)
    return values.hide(text, beside.end()) if is_pin or is_mixed else None


RULES = {
    "password in another language": Rule(
        f"(?i:{_spellings(f'{_COMPOUNDING} {_SEPARATE}')})", _password
    )
}

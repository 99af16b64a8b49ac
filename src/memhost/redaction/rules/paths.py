"""Find locations on the host: absolute paths, sockets and named pipes.

`/users/42` and `/home/ann` have the same syntax, so a POSIX path is judged by its first folder and
its file's extension. Only the folders are replaced; the last name stays, for other rules.
"""

import functools
import re
from collections.abc import Iterable, Iterator

from memhost.redaction.rules.rule import CJK, ENDPOINT, ESCAPE, PATH, REDACTED, Rule, Span

_MARKERS = (PATH, ENDPOINT, REDACTED)

# First folders that only a file system has, and those that a web application might have too.
_HOST_TOPS = (
    "Users|home|root|tmp|var|etc|usr|opt|mnt|srv|bin|sbin|lib|lib64|nix|snap|cygdrive|Volumes"
    "|Library|Applications|System|private/(?:tmp|var|etc)|dev/shm|run/(?:user|secrets|media)"
    "|[a-z]/Users|(?:export|net|nfs|data)/home|testbed|scratch"
)
_SHARED_TOPS = "app|data|work|workspace|workspaces|code|src|repo|project|projects|build|media|run"
_ROUTE_TOPS = r"api|v\d+|static|assets|public|docs|blob|raw|\.well-known|dev|proc|sys"
# Files that are seldom served over HTTP.
_HOST_EXTENSIONS = (
    "py|pyi|pyc|ipynb|rs|go|java|kt|scala|rb|c|cc|cpp|h|hpp|cs|swift|ts|tsx|jsx|sh|sql|so|log|db"
    "|sqlite3?|toml|ini|cfg|conf|env|lock|pem|key|pid|jsonl|parquet|sock|socket"
)

_SLASH = r"(?:\\*/)"  # JSON may escape it
_SYMBOLS = "«\u2010-\u2bff\ufffd"  # typographic quotes, arrows, box drawing
_BEFORE_PATH = (
    rf"""(?:^|[\s"'`=:;,|&(\[{{<>@!*\x00{CJK}{_SYMBOLS}]|{ESCAPE}"""
    r"|(?:^|[\s\"']|\\n)-[A-Za-z]|:-|://+|file://localhost|://file|/@fs)"
)
# Relative paths follow these too, so only a home folder counts: an ellipsis, a diff's header.
_BEFORE_HOME = r"(?:\.\.\.|(?:---|\+\+\+|--git) [ab]| b)"
_POSIX_CUE = (
    rf"{_BEFORE_PATH}{_SLASH}(?:(?:{_HOST_TOPS}|{_SHARED_TOPS}){_SLASH}"
    rf"|(?:[\w.@+-]+/)+[\w.@+-]*\.(?:{_HOST_EXTENSIONS})\b|[\w.-]+\.sock\b)"
    r"|file:///[\w.-]+/"
)
_DRIVE_CUE = (
    rf"(?:\b|{ESCAPE})(?:[A-Za-z]:(?:\\+/?|/)(?:[\w$.][\w$ ]|[^\x00-\x7f])"
    r"|[C-Z]:(?:\\+|/)\w(?:\\+|/)\w\w)"
)
_SHARE_CUE = r"""(?:^|[\s"'`=(]|\\n)\\\\+[\w.$-]{2,}\\+[\w$]"""

_PAST_LEAD = re.compile(rf"(?:file://|{_BEFORE_PATH})(?={_SLASH}[\w.+-])(?<!:/)(?!/@fs)(?!/file/)")
_AFTER_DRIVE = re.compile(r"(?:\b|\\n)[A-Za-z]:\Z")
_STARTS_PATH = re.compile(_BEFORE_PATH + r"\Z")
_FILE_URL = re.compile(r"file:(?:\\*/){0,3}(?:localhost)?\Z")
_BEFORE_ROUTE = re.compile(
    r"(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) +\Z"
    r"""|(?:\.(?i:get|post|put|patch|delete|route)\(|href=|fetch\()\\*["']\Z"""
)

# Pages under a web application's `/home`. No account is likely to have one of these names.
_PAGE = (
    r"dashboards?|feed|index|overview|settings|preferences|profile|about|contact|login|logout"
    r"|sign-?(?:in|up)|register|welcome|onboarding|inbox|messages|notifications|explore|discover"
    r"|trending|activity|timeline|cart|pricing|favou?rites|details|faq|privacy|terms|page|tabs?"
)
# A service's account may have one of these, so only other pages may follow them.
_PAGE_OR_ACCOUNT = (
    r"accounts?|search|news|orders|checkout|billing|products|reports|analytics|calendar|help"
)
_HOME_PAGE = re.compile(
    rf"/home/(?:(?:{_PAGE})(?:/[a-z\d-]+){{0,2}}"
    rf"|(?:{_PAGE_OR_ACCOUNT})(?:/(?:{_PAGE}|{_PAGE_OR_ACCOUNT}|\d+)){{0,2}})",
    re.IGNORECASE,
)
# Not "navigate to", which is said of folders too.
_BEFORE_PAGE = re.compile(
    r"""(?i:\b(?:route|redirect)(?:s? to)?[:=( ]+|\bnavigate\(|\sto=(?=[\\"']))[\\"'`]*\Z"""
)
_BEFORE_FOLDER = re.compile(r"""(?:\b(?:cd|ls) +|(?:HOME|PWD)=)[\\"']*\Z""")

_LETTER = rf"(?:(?![{CJK}])[\w\u0300-\u036f])"
_CJK_LETTER = r"[\w\u3099\u309a]"
# CJK prose touches the path it mentions, so CJK belongs to a name only if it began the name.
_NAME = (
    rf"(?:(?=[{CJK}]){_CJK_LETTER}(?:{_CJK_LETTER}|[.+-])*+"
    rf"|(?:[A-Za-z0-9_@+~%$#-]++|{_LETTER}|\\+[ ](?=\w)|\.++(?=[\w/\\-])(?!\\+[n\"])(?![{CJK}])"
    r"|'(?=[A-Z]))++)"
)
_HOMES = ("users", "home", "documents and settings")
_ACCOUNT_PARENTS = (*_HOMES, "media", "mail")
_ACCOUNT_FOLDER = re.compile(r"pytest-of-.*|-(?:Users|home)-.*|[A-Za-z]--Users-.*")

_HOST_PATH = re.compile(rf"/(?:{_HOST_TOPS})/")
_OUTSIDE_PROJECTS = re.compile(rf"(?!/(?:lib|bin)/)/(?:{_HOST_TOPS})/")
_SHARED_PATH = re.compile(rf"/(?:{_SHARED_TOPS})/(?:.*\.[A-Za-z]\w{{0,7}}|[^/]+/[^/]+/[^\d]+)")
_HOST_FILE = re.compile(rf"/(?!(?:{_ROUTE_TOPS})/)[^/]+/.*\.(?:{_HOST_EXTENSIONS})")
_SOCKET = re.compile(r".*\.(?:sock|socket)|\.s\.PGSQL\.\d+")
_INTERPRETER = re.compile(r"/(?:usr/(?:local/)?)?bin/[^/]+")
_DRIVE = re.compile(r"([A-Za-z]:)(\\+/?|/)")
_SERVER = re.compile(r"(\\{2,})[\w.$-]+(\\+)")
# `as f:\n` in JSON is not a drive.
_ESCAPE_AFTER_COLON = re.compile(
    r"(?![C-Z]:\\+(?:te?mp|tools|repos?|tests?)\b|[C-Z]:\\+[a-z][\w-]{2,}\\+[^nrt\"\\])"
    r".:\\+(?:[nrt]|u[0-9a-fA-F]{4})"
)


@functools.lru_cache(maxsize=32)
def _step(backslashes: int) -> re.Pattern[str]:
    """Return a pattern for a separator and a name. Fewer than `backslashes` are a JSON escape."""
    separator = rf"(?:\\{{{backslashes}}}|{_SLASH}{{1,2}})" if backslashes else f"{_SLASH}{{1,2}}"
    word = r"(?:[A-Z(][\w'()+.-]*+|-)"
    spaced = rf"[A-Z][\w'+-]*+(?: (?:{word}|and(?= [A-Z]))){{1,4}}+(?={separator}\w)"
    return re.compile(rf"{separator}({spaced}|{_NAME})")


@functools.lru_cache(maxsize=32)
def _surname(backslashes: int, delimited: bool) -> re.Pattern[str]:
    """Return a pattern for the rest of an account name that has spaces or mixes two scripts."""
    separator = rf"(?:\\{{{backslashes}}}|/)" if backslashes else "/"
    word = r"[\w'.-]++" if delimited else r"[A-Z][\w'.-]*+"
    return re.compile(
        rf"(?: {word}){{1,3}}+(?={separator}\w)|[\u4e00-\u9fff]{{1,4}}+(?={separator})"
        r"|(?: [A-Z][a-z]++){1,2}+(?![^\"'`\r\n.,;)\\])"
    )


def _names(text: str, at: int, backslashes: int) -> list[Span]:
    """Return the names, with their spans, of the path whose next separator is at `at`."""
    names: list[Span] = []
    step = _step(backslashes)
    delimited = bool(backslashes) or text.endswith(('"', "'"), 0, at)
    while found := step.match(text, at):
        start, at = found.span(1)
        is_account = names and names[-1].replacement.lower() in _HOMES
        if is_account and (surname := _surname(backslashes, delimited).match(text, at)):
            at = surname.end()
        names.append(Span(start, at, text[start:at]))
    return names


def _outside_roots(start: int, names: list[Span]) -> Span:
    """Replace the folders, and the last name too if it would tell whose account this is."""
    *folders, last = (name.replacement for name in names)
    if _SOCKET.fullmatch(last):
        return Span(start, names[-1].end, ENDPOINT)
    accounts = (
        name.replacement
        for parent, name in zip(folders[:4], names[1:], strict=False)
        if parent.lower() in _ACCOUNT_PARENTS
    )
    if last in (next(accounts, None), "Users") or _ACCOUNT_FOLDER.fullmatch(last):
        return Span(start, names[-1].end, PATH)
    return Span(start, names[-1].start, PATH + "/")


def _inside_root(start: int, root_end: int, names: list[Span]) -> Span:
    if not names:
        return Span(start, root_end, ".")
    if _SOCKET.fullmatch(names[-1].replacement):
        return Span(start, names[-1].end, ENDPOINT)
    # YAML reserves these at the start of a value.
    dot = "./" if names[0].replacement.startswith(("@", "%", "#", "-", "~")) else ""
    return Span(start, names[-1].start, dot + "".join(f"{n.replacement}/" for n in names[:-1]))


def _url_start(text: str, at: int) -> int:
    url = _FILE_URL.search(text, max(0, at - 24), at)
    return url.start() if url else at


def _usable(folder: str) -> bool:
    """Return whether a root is absolute and is not a parent of home folders, like `/home`."""
    names = re.findall(r"[^\\/]+", re.sub(r"^[A-Za-z]:", "", folder))
    is_absolute = folder.startswith(("/", "\\\\")) or _DRIVE.match(folder)
    return bool(is_absolute and names) and names[-1].lower() not in _HOMES


@functools.lru_cache(maxsize=256)
def _any_of(folders: tuple[str, ...]) -> re.Pattern[str]:
    def spellings(folder: str) -> str:
        names = [re.escape(name) for name in re.split(r"[\\/]+", folder)]
        pattern = r"[\\/]++".join(names).replace(r"\ ", r"(?:\\* |%20)")
        return pattern if folder.startswith("/") else f"(?i:{pattern})"

    return re.compile(rf"(?:{'|'.join(map(spellings, folders))})(?!{_LETTER}|[@+~-]|\.{_LETTER})")


class Roots:
    """Known project folders, and the path rules that make use of them."""

    def __init__(self, folders: Iterable[str]) -> None:
        usable = {folder.rstrip("/\\") for folder in folders if _usable(folder)}
        self.folders = tuple(sorted(usable, key=lambda folder: (-len(folder), folder)))
        # The cues do not depend on the roots, so that they compile once. Roots under a first
        # folder that the cues do not know are looked for as plain strings.
        self._unusual_tops = {
            "/" + folder.lstrip("/").split("/")[0].split(" ")[0]
            for folder in self.folders
            if folder.startswith("/") and not _HOST_PATH.match(folder)
        }
        self.rules = (
            Rule(_POSIX_CUE, self._posix_cue),
            Rule(_DRIVE_CUE, self._drive),
            Rule(_SHARE_CUE, self._share),
            *_FIXED_RULES,
        )

    def named_in(self, text: str) -> bool:
        """Return whether `find_unusual` might find something."""
        return bool(self._unusual_tops) and any(top in text for top in self._unusual_tops)

    def find_unusual(self, text: str) -> Iterator[Span]:
        """Yield paths in and beside the roots whose first folder matches no cue."""
        for top in self._unusual_tops:
            at = text.find(top)
            while at >= 0:
                span = None
                if _STARTS_PATH.search(text, max(0, at - 24), at):
                    span = self._posix(text, at)
                if span:
                    yield span
                at = text.find(top, max(at + 1, span.end if span else 0))

    def _relative(self, text: str, at: int, backslashes: int) -> Span | None:
        root = _any_of(self.folders).match(text, at) if self.folders else None
        if not root:
            return None
        return _inside_root(_url_start(text, at), root.end(), _names(text, root.end(), backslashes))

    def _posix_cue(self, text: str, start: int, end: int) -> Span | None:
        found = _PAST_LEAD.match(text, start, end)
        return self._posix(text, found.end()) if found else None

    def _posix(self, text: str, at: int) -> Span | None:
        before = text[max(0, at - 16) : at]
        if before.endswith(_MARKERS) or _AFTER_DRIVE.search(before):
            return None
        if not _BEFORE_ROUTE.search(before) and (relative := self._relative(text, at, 0)):
            return relative
        names = _names(text, at, 0)
        if not names:
            return None
        if not self._is_on_host("".join(f"/{name.replacement}" for name in names), before):
            return Span(names[-1].end, names[-1].end, "")
        return _outside_roots(_url_start(text, at), names)

    def _is_on_host(self, path: str, before: str) -> bool:
        if before.endswith(("#!", "#! ")) and _INTERPRETER.fullmatch(path):
            return False
        if before.endswith("file://") or path == "/Users" or _SOCKET.fullmatch(path):
            return True
        is_home = path.startswith(("/Users/", "/home/"))
        if _HOME_PAGE.fullmatch(path) and not _BEFORE_FOLDER.search(before):
            return False
        if _BEFORE_PAGE.search(before) and re.fullmatch(r"/home/[\w-]+", path):
            return False
        if before.endswith(('"@', "'@")) and not _OUTSIDE_PROJECTS.match(path):
            return False  # a bundler's alias for the source folder
        if before.endswith(("*", "://")):  # a glob or a URL, unless it is bold or an editor's link
            return is_home
        if _BEFORE_ROUTE.search(before):
            return is_home and path.count("/") > 2 and "." in path
        return bool(
            _HOST_PATH.match(path)
            or _SHARED_PATH.fullmatch(path)
            or _HOST_FILE.fullmatch(path)
            or any(path.startswith(top + "/") for top in self._unusual_tops)
        )

    def _drive(self, text: str, start: int, end: int) -> Span | None:
        drive = _DRIVE.search(text, start, end)
        if not drive or _ESCAPE_AFTER_COLON.match(text, drive.start()):
            return None
        at = drive.start()
        if text.endswith("\\", 0, at) and not text.endswith("?\\", 0, at) and text[at].islower():
            return None  # \d:\d\d in a regular expression
        backslashes = 0 if "/" in drive[2] else len(drive[2])
        if relative := self._relative(text, at, backslashes):
            return relative
        names = _names(text, drive.end(1), backslashes)
        return _outside_roots(_url_start(text, at), names) if names else None

    def _share(self, text: str, start: int, end: int) -> Span | None:
        server = _SERVER.search(text, start, end)
        if not server or len(server[1]) != 2 * len(server[2]):
            return None
        at, backslashes = server.start(), len(server[2])
        if relative := self._relative(text, at, backslashes):
            return relative
        names = _names(text, at + backslashes, backslashes)
        if len(names) < 2 or (len(names) == 2 and names[1].replacement.startswith("n")):
            return None  # a backslash, a word and a newline, in JSON
        return _outside_roots(at, names)


# Rules that need no roots

_ENCODED_START = re.compile(r"(?:(?<!\\)[A-Za-z]-)?-+(?:Users|home|mnt)-")


def _endpoint(text: str, start: int, end: int) -> Span:
    return Span(start, start + len(text[start:end].rstrip(".")), ENDPOINT)


def _home(text: str, start: int, end: int) -> Span | None:
    at = text.index("/", start)
    names = _names(text, at, 0)
    return _outside_roots(at, names) if names else None


def _editor_url(text: str, start: int, end: int) -> Span | None:
    names = _names(text, end - len("/"), 0)
    return _outside_roots(start, names) if names else None


def _encoded_folder(text: str, start: int, end: int) -> Span | None:
    found = _ENCODED_START.search(text, start, end)
    return Span(found.start(), end, PATH) if found else None


def _percent_encoded(text: str, start: int, end: int) -> Span:
    return Span(start, end, PATH)


_FIXED_RULES = (
    Rule(rf"{_BEFORE_HOME}/(?:Users|home)/[\w.-]+/", _home),
    Rule(
        r"\b(?:(?:https?\+)?unix(?:-abstract)?|ipc|npipe):(?://|[/@])[\w./@%+~-]+"
        r"|(?:\\\\+|//)[.?](?:\\+|/)pipe(?:\\+|/)[\w.{}$-]+(?:(?:\\\\|/|\\[^n\W])[\w.{}$-]+)*",
        _endpoint,
    ),
    Rule(r"file:///[A-Za-z]%3[Aa]/|vscode-remote://[\w+%.-]+/", _editor_url),
    # Coding agents name a project's folder after its path, with dashes for slashes.
    Rule(
        r"(?:(?:^|[^\w-]|\\[nt])(?:-?-Users|-home-\w+|-mnt-[a-z]-Users)|\b[A-Za-z]--Users)"
        r"-\w(?:[\w.-]*[\w-])?",
        _encoded_folder,
    ),
    Rule(r"(?:%2[Ff]|%5[Cc])Users(?:%2[Ff]|%5[Cc])[\w.%-]+", _percent_encoded),
)

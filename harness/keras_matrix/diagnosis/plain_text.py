"""Undo what terminals, log collectors and web pages do to a log."""

import html
import json
import re
from collections import Counter
from collections.abc import Iterator

# Where collectors and notebooks keep the text. In any other JSON, every string is read.
_TEXT_KEYS = {"log", "message", "msg", "textpayload", "exc_info", "exception", "stack_trace", "traceback"}
_ESCAPED = re.compile(r'\\n(?:  |\\n|Traceback|\w*Error)|File \\+"|\\u001b|\\x1b')
_ESCAPE = re.compile(r"""\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrt"'/\\])""")
_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}

_TERMINAL_CODES = re.compile(
    r"(?:\x1b|\ufffd|\u241b|\^\[|#033)\[[0-9;?]*[ -/]*[@-~]"
    r"|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\x1b\(B"
    r"|\[[0-9][0-9;]{0,20}m"  # A clipboard drops the escape character and keeps the rest.
)
_LOOKALIKES = str.maketrans(
    dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\xa0\u2007\u2009\u202f\u2502", " ")
    | {"\u2771": "->"}
    | dict.fromkeys("\r\x0b\x0c\x85\u2028\u2029", "\n")
    | dict.fromkeys("\u200b\u200e\u200f\u2060\xad", "")
)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_TIMESTAMP = re.compile(
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[.,\d]*(?:Z|[+-]\d\d:?\d\d)?(?: std(?:out|err) [FP])? "
)
# GitHub keeps those of Colab's frames.
_LINK = re.compile(r"\[([^\s\[\]]{1,400})\]\(https?://[^\s)]{1,400}\)")
_TEST_TITLE = r"(?m)^_{3,} \S.* _{3,}$"
_BANNER_LINE = re.compile(r"(?m)^(.{1,200}?)Traceback \(most recent call last\): *$")
_FRAME_LINE = re.compile(r'(?m)^(.{1,200}?)  File "[^"\n]*", line \d+(?:, in \S+)? *$')


def plain_text(text: str) -> str:
    text = _unwrapped(text)
    if re.search(r"&(quot|#34|#x?[23][79]|lt);", text):
        text = re.sub(r"&#\d{8,};?", "", text)  # No character has such a number, and `int` may refuse it.
        text = html.unescape(re.sub(r"<br ?/?>|</(?:div|p|li)>", "\n", text))
    text = _TERMINAL_CODES.sub("", text).replace("\r\n", "\n").translate(_LOOKALIKES)
    text = _LINK.sub(r"\1", _TIMESTAMP.sub("", _CONTROLS.sub("", text)))
    # A blob tells nothing, and a long run makes a pattern slow.
    text = re.sub(r"(?<![\w.])([\w.]{200})[\w.]+", r"\1", text)
    text = re.sub(r"([ \t]{40})[ \t]+", r"\1", text)
    return _without_listings(_rejoined(_without_prefix(text)))


def _unwrapped(text: str) -> str:
    if (whole := _from_json(text)) is not None:
        return whole
    lines = text.split("\n")
    return "\n".join(_unescaped(line if (found := _from_json(line)) is None else found) for line in lines)


def _from_json(text: str) -> str | None:
    if not re.match(r'\s*(\{\s*"|\[\s*[{"]|")', text):
        return None
    try:
        data = json.loads(text, strict=False)
        strings = list(_strings(data, wanted=False)) or list(_strings(data, wanted=True))
    except (ValueError, RecursionError):
        return None
    return "\n".join(string.removesuffix("\n") for string in strings)


def _strings(value: object, wanted: bool) -> Iterator[str]:
    if isinstance(value, str) and (wanted or "\n" in value):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, wanted)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key != "source":  # A notebook's code.
                yield from _strings(item, wanted or key.lower() in _TEXT_KEYS)


def _unescaped(line: str) -> str:
    """For JSON that was cut, or a Python `repr`. Elsewhere a backslash is part of a path."""
    for _ in range(2):
        if "\n" in line or not _ESCAPED.search(line):
            break
        line = _ESCAPE.sub(_character, line)
    return line


def _character(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _LETTERS.get(code, code)


def _without_prefix(text: str) -> str:
    """Whatever stands before a traceback's own lines stands before the others too, with other numbers."""
    prefixes = _FRAME_LINE.findall(text) or _BANNER_LINE.findall(text)
    shapes = Counter(_shape(prefix) for prefix in prefixes[-200:] if prefix.strip())
    for shape, _ in shapes.most_common(3):
        stripped, lines = re.subn(f"(?m)^{shape}", "", text)
        text = stripped if lines >= 3 else text
    return text


def _rejoined(text: str) -> str:
    """Rich, which Streamlit and Typer print with, breaks a long path wherever its box ends."""
    for _ in range(3 if "\u2500 Traceback" in text else 0):
        text = re.sub(r"(?m)^( +(?:/|[A-Za-z]:\\)\S{40,}) *\n +(?=\S)(?!in\s)", r"\1", text)
    return text


def _without_listings(text: str) -> str:
    """pytest lists whole functions, with the messages of other errors, and puts their place after them."""
    if not (re.search(r"(?m)^E {3}", text) and re.search(_TEST_TITLE, text)):
        return text
    kept: list[str] = []
    failing, error = "", None
    for line in re.sub(_TEST_TITLE, "Traceback:", text).split("\n"):
        if line.startswith("E "):
            error = len(kept) if error is None else error
            kept.append(line[1:].strip())
        elif place := re.fullmatch(r"(\S+\.py):(\d+): ?\w*", line):
            kept.insert(
                len(kept) if error is None else error, f'File "{place[1]}", line {place[2]}\n{failing}'
            )
            error = None
        elif line.startswith(">"):
            failing = line[1:]
        elif not re.match(r"    |\w+ = |_ _ |FAILED ", line) or (
            kept and re.search(r"\d: in \S+$", kept[-1])
        ):
            kept.append(line)
    return "\n".join(kept)


def _shape(prefix: str) -> str:
    words = re.split(r"\d+", prefix.rstrip())
    padding = len(prefix) - len(prefix.rstrip())
    return r"\d++".join(map(re.escape, words)) + f"[ \\t]{{0,{padding}}}"

"""The exceptions in a log, in Python's, IPython's, pytest's or Rich's style, on many lines or on one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from ..schemas.probe_report import WRAPPER

_CLASS = r"(?:\w+\.)*+"
_TOKEN = re.compile(
    rf"""
    (?P<cause>The\ above\ exception\ was\ the\ direct\ cause)
  | (?P<context>During\ handling\ of\ the\ above\ exception)
  | (?P<ignored>Exception\ ignored\ (?:in|on|while)|Error\ in\ atexit|Jax\ plugin\ configuration\ error:\ \w+)
  | (?P<banner>Traceback\ \(most\ recent\ call\ last\)|Traceback:
      | Fatal\ Python\ error:\ .{{0,40}}?(?=$|Current|Thread))
  | (?P<footer>Container\ logs:)
  | (?<!\S)(?:
        (?P<frame>
            (?:File\ "+(?P<quoted>[^"\n]{{1,400}}+)|(?P<cut>[^"\s]{{1,400}}+))
            "+,\ line\ (?P<line>\d{{1,7}})(?:,?\ in\ (?P<function>[\w.<>]+))?
          | (?:File\ )?(?P<bare>\S{{1,400}}?(?:\.pyx?|>))
            (?::(?P<colon_line>\d{{1,7}})[,:]?\s+in\s+|\ in\ (?=[\w.]+\(|<))
            (?P<qualified>[\w.<>]+)
          | (?:Cell|Input)\ In\ ?\[\d+\],)
      | (?P<native>(?:[\d-]{{10}}\ [\d:.]+\ )?(?:[IWEF]|[IWEF]\d{{4}}\ [\d:.]+\ +\d+)\ \S+\.(?:cc|h):\d+\])
      | (?P<warning>\S+:\d+:\ \w*Warning:|WARNING(?:\ \([\w.]+\))?:)
      | (?P<header>{_CLASS}\w*?(?:[a-zA-Z]Error|Exception|Interrupt|Exit|CannotRepair|BadZipFile))(?=:\s|:?$)
      | ^(?P<odd_header>{_CLASS}_?[A-Z]\w*[a-z]\w*)(?=:\ )
    )
    """,
    re.VERBOSE | re.MULTILINE,
)
_ARROW = re.compile(r"(?<!\S)-+> +(\d{1,7})\b")
_GUTTER = re.compile(r" *(-+> +)?\d+ ")
_LOADING = re.compile(r"\b(load_model|load_weights)\(")
SOURCE_LIMIT = 2000
MESSAGE_LIMIT = 6000
CAUSE_FOLLOWS = "Exception encountered: "  # Keras puts it between a dump of the config and the cause.


@dataclass(frozen=True)
class LoggedFrame:
    file: str  # With forward slashes.
    line: int  # 0 if it is not shown.
    function: str
    source: str = ""
    is_partial: bool = False  # The log begins within its path.

    def __str__(self) -> str:
        return f"{self.short_file} {self.function}"

    @property
    def short_file(self) -> str:
        """Without the environment's own folder, which people often call `keras` or `tensorflow`."""
        return re.sub(r"^.*/(?=(site|dist)-packages/)", "", self.file)

    @property
    def failing(self) -> str:
        """The source from the failing line on. A notebook also shows the lines before it."""
        arrow = _ARROW.search(self.source)
        return self.source[arrow.end() :] if arrow else self.source


@dataclass
class LoggedError:
    type: str = ""  # Empty where the log shows a message without its start.
    message: str = ""
    frames: list[LoggedFrame] = field(default_factory=list)
    link: Literal["cause", "context"] | None = None  # What the exception before it is to this one.
    is_ignored: bool = False  # Python printed it and went on, as for a destructor at exit.
    is_cut_short: bool = False  # No message follows its frames, so they may stop before the one that raised.

    @property
    def places(self) -> str:
        """A line for each frame, and for a loading function that a line calls and the traceback hides."""
        lines = [str(frame) for frame in self.frames[:1]]
        for caller, frame in pairwise(self.frames):
            called = _LOADING.search(caller.failing.strip().partition("\n")[0])
            if called and called[1] != frame.function and "keras/" in frame.short_file:
                lines.append(f"keras/hidden.py {called[1]}")
            lines.append(str(frame))
        return "\n".join(lines)

    @property
    def text(self) -> str:
        """On one line, as a Space prints it, and without the middle of a long dump."""
        message = self.message
        if len(message) > 3 * MESSAGE_LIMIT:
            cause = message[max(MESSAGE_LIMIT, message.rfind(CAUSE_FOLLOWS) - MESSAGE_LIMIT // 2) :]
            message = " ".join([message[:MESSAGE_LIMIT], cause[:MESSAGE_LIMIT], message[-MESSAGE_LIMIT:]])
        text = " ".join((f"{self.type}: {message}" if self.type else message).split())
        # Python names the class of a method that refuses an argument only from 3.10.
        before, bare, after = text.rpartition(f"{CAUSE_FOLLOWS}__init__()")
        classes = re.findall(r"class '(?:[\w.]+\.)?(\w+)'(?: using config|> could not)", before)
        return f"{before}{bare.replace('__init__', classes[-1] + '.__init__')}{after}" if classes else text

    @property
    def summary(self) -> str:
        """The line that says most. Whatever the log holds after the message follows it."""
        lines = [
            line.strip() for line in self.message.rpartition(CAUSE_FOLLOWS)[2].split("\n") if line.strip()
        ]
        if not self.type:
            starts = [at for at, line in enumerate(lines) if re.search("Error|ERROR|Exception", line)]
            lines = lines[starts[-1] :] if starts else lines[-1:]
        goes_on = lines and (lines[0].endswith(":") or WRAPPER.search(lines[0]))
        cause = " ".join(lines[: 2 if goes_on else 1])
        line = " ".join(f"{self.type}: {cause[:4000]}".split()).strip(": ")
        return line if len(line) <= 400 else f"{line[:400]}..."


@dataclass
class Remark:
    """Text outside any traceback. An app that catches an error often prints only its message."""

    text: str
    is_logged: bool = False  # One of TensorFlow's own log lines, which no Python error is.


@dataclass
class Log:
    text: str
    raised: list[LoggedError] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)


def parse(text: str) -> Log:
    log = Log(text)
    state: Literal["outside", "frames", "message"] = "outside"
    link: Literal["cause", "context"] | None = None
    is_ignored = False
    said_before: dict[int, str] = {}
    for kind, token, after in _pieces(text):
        if kind in ("cause", "context"):
            if not log.raised and log.remarks:  # The log starts within the message before.
                log.raised.append(LoggedError(message=log.remarks.pop().text))
            state, link = "outside", "cause" if kind == "cause" else "context"
        elif kind == "ignored":
            state, is_ignored = "outside", True
        elif kind == "banner" or (kind == "frame" and state == "outside"):
            log.raised.append(LoggedError(link=link, is_ignored=is_ignored))
            was_outside, state, link, is_ignored = state == "outside", "frames", None, False
            if token.startswith("Fatal"):
                log.raised[-1].type, _, log.raised[-1].message = token.strip().partition(": ")
            elif was_outside and log.remarks:
                said_before[len(log.raised) - 1] = log.remarks[-1].text[-MESSAGE_LIMIT:]
        elif kind in ("native", "warning", "footer") and state != "frames":
            state = "outside"
        if state == "frames":
            if kind == "frame":
                log.raised[-1].frames.append(_frame(token, after))
            elif kind in ("header", "odd_header"):
                log.raised[-1].type, log.raised[-1].message = (
                    token.rpartition(".")[2],
                    after.removeprefix(":"),
                )
                state = "message"
        elif state == "message":
            log.raised[-1].message += token + after
        else:
            _add_remarks(log.remarks, kind, token, after)
    for number, raised in enumerate(log.raised):
        if not raised.type:
            _find_message(raised, said_before.get(number, ""))
    return log


def _find_message(raised: LoggedError, before: str) -> None:
    """Streamlit's box and Flask's page have it first. Or else a message quotes these frames, and ends."""
    raised.is_cut_short = True
    if found := re.search(r"(\w*(?:Error|Exception)): (.*)", before, re.DOTALL):
        raised.type, raised.message = found[1], found[2]
    elif raised.frames:
        raised.message = raised.frames[-1].source


def frames_in(text: str) -> list[LoggedFrame]:
    """TensorFlow quotes frames within some of its messages."""
    return [_frame(token, after) for kind, token, after in _pieces(text) if kind == "frame"]


def _pieces(text: str) -> Iterator[tuple[str, str, str]]:
    """Each token's kind and text, and what follows it up to the next."""
    kind, token, end = "start", "", 0
    for match in _TOKEN.finditer(text):
        if not (match["header"] and _is_source(text, match.start())):
            yield kind, token, text[end : match.start()]
            kind, token, end = str(match.lastgroup), match[0], match.end()
    yield kind, token, text[end:]


def _is_source(text: str, start: int) -> bool:
    """Whether an exception's name is only part of the code that a traceback shows."""
    _, is_near, before = text[max(0, start - 200) : start].rpartition("\n")
    return before.endswith("except ") or bool(is_near and _GUTTER.match(before))


def _frame(token: str, after: str) -> LoggedFrame:
    parts = _TOKEN.match(f"{token}(")  # The bracket that a look-ahead saw.
    assert parts
    source = after[:SOURCE_LIMIT]
    arrow = _ARROW.search(source)
    file = parts["quoted"] or parts["cut"] or parts["bare"] or "<cell>"
    line = parts["line"] or parts["colon_line"] or (arrow[1] if arrow else 0)
    function = (parts["function"] or parts["qualified"] or "").rpartition(".")[2]
    return LoggedFrame(re.sub(r"\\+", "/", file), int(line), function, source, bool(parts["cut"]))


def _add_remarks(remarks: list[Remark], kind: str, token: str, after: str) -> None:
    if kind == "native":
        line, is_over, after = after.partition("\n")
        remarks += [Remark(token + line, is_logged=True), *[Remark(after)] * bool(is_over)]
        return
    if kind == "warning":
        end = re.search(r"warnings\.warn\(", after) or re.search(r"\n(  .*)?|\Z", after)
        after = after[end.end() :] if end else ""
    elif kind in ("header", "odd_header") and remarks:
        remarks[-1].text += token + after
        return
    if kind == "start" or after.strip():
        remarks.append(Remark(after))

"""Which modes an error can be, by the conditions of their signatures that a log can decide."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from ..judging.catalogue import LogSignature, Mode, Signature
from .clues import Clues, is_library
from .knowledge import Knowledge
from .parsing import LoggedError

REFUSAL = "CannotRepair"
FORMAT_WORDS = {
    "h5": "an HDF5 file",
    "h5-as-keras": "an HDF5 file",
    "keras": "a `.keras` archive",
    "keras-windows": "a `.keras` archive that Keras 2 saved on Windows",
    "savedmodel": "a SavedModel folder",
    "json-weights": "JSON with a file of weights",
    "export": "an exported SavedModel",
    "weights": "a file of weights",
    "checkpoint": "a TensorFlow checkpoint",
}
CONTENT_WORDS = {
    "hdf5": "its first bytes spell `HDF`",
    "zip": "it starts with `PK`, and `unzip -t` finds it whole",
    "partial-zip": "it starts with `PK`, and `unzip -t` cannot read it",
    "lfs-pointer": "it is about 130 bytes of text that start with `version`",
    "folder": "it is a folder",
    "other": "it is neither HDF5 nor a zip archive",
}


@dataclass(frozen=True)
class Match:
    mode: str
    conditions: tuple[str, ...]  # What must also hold, and the log does not show.
    objection: str | None  # What the log shows against it.
    is_hinted: bool = False
    is_in_the_bytes: bool = False
    is_general: bool = False
    caveat: str | None = None


@dataclass(frozen=True)
class Matches:
    fitting: Sequence[Match] = ()  # Best first, one for each mode.
    resembling: Sequence[Match] = ()  # These have the message, and something else in the log rules them out.
    caveats: Sequence[str] = ()


def match(raised: LoggedError, text: str, clues: Clues, knowledge: Knowledge) -> Matches:
    """`text` is the whole log."""
    message = raised.text.replace("`", "")

    def matching(key: str) -> list[Match]:
        return [
            _weigh(name, signature, raised, text, clues)
            for name, mode in knowledge.modes.items()
            for signature in _signatures(mode, raised)
            if clues.missing or mode.answered_by != "names"  # The index knows which names are Keras's.
            if (pattern := getattr(signature, key, None)) and _search(pattern, message)
        ]

    found = matching("error") or ([] if raised.type else matching("tail"))
    # A pattern for any class's name gives way to one for this class.
    general = {one.mode for one in found} - {one.mode for one in found if not one.is_general}
    fitting = [one for one in found if one.objection is None]
    fitting = [one for one in fitting if one.mode not in general] or fitting
    fitting = [one for one in fitting if one.is_in_the_bytes] or fitting
    if len({one.mode for one in fitting}) > 1:
        fitting.sort(key=lambda one: -knowledge.times_recorded(one.mode))
    fitting.sort(key=lambda one: (not one.is_hinted, len(one.conditions)))
    return Matches(
        _first_of_each(fitting),
        _first_of_each([one for one in found if one.objection]),
        list(dict.fromkeys(one.caveat for one in fitting if one.caveat)),
    )


def _signatures(mode: Mode, raised: LoggedError) -> list[Signature | LogSignature]:
    """Those that such an exception could show."""
    verdicts = {"refused"} if raised.type == REFUSAL else {"fail"} if raised.type else {"fail", "refused"}
    own = [signature for signature in mode.signatures if verdicts & set(signature.verdict)]
    return [*own, *(mode.in_logs if "fail" in verdicts else [])]


def _search(pattern: re.Pattern[str], text: str) -> bool:
    """Other text may follow a pasted message on its line, and a web page swallows its backticks."""
    looser = re.sub(r"(?<!\\)\$$", r"(?!\\S)", re.sub(r"`\??", "", pattern.pattern))
    return re.search(looser, text) is not None


def _weigh(
    mode: str, signature: Signature | LogSignature, raised: LoggedError, text: str, clues: Clues
) -> Match:
    hint = signature.hint
    shown = "\n".join([raised.places, *(frame.file for frame in raised.frames), raised.text])
    return Match(
        mode,
        tuple(_conditions(signature, clues)),
        _objection(signature, raised, text, clues),
        is_hinted=bool(hint and re.search(hint.pattern, shown, re.MULTILINE)),
        is_in_the_bytes=clues.content is not None and signature.content == clues.content,
        is_general=isinstance(signature, LogSignature) and signature.is_general,
        caveat=signature.caveat,
    )


def _objection(
    signature: Signature | LogSignature, raised: LoggedError, text: str, clues: Clues
) -> str | None:
    loader, formats = signature.loader, signature.formats
    if clues.keras and not _within(loader, clues.keras):
        return f"happens only in Keras {in_words(loader)}"
    if clues.formats and formats and not clues.formats & set(formats):
        return f"happens only with {_either(formats)}"
    if clues.content and signature.content and signature.content != clues.content:
        return f"happens only if {CONTENT_WORDS[signature.content]}"
    # A paste may have lost the frames above Keras's own. A pattern for the last frame can still be told.
    place = signature.raised_in
    shows_the_app = any(not (is_library(frame) or frame.is_partial) for frame in raised.frames)
    is_cut = bool(raised.frames) and not shows_the_app and not (place and r"\Z" in place.pattern)
    if place and not is_cut and not re.search(place.pattern, raised.places, re.MULTILINE):
        return "is raised in a part of Keras that this log does not show"
    if signature.shows and not _search(signature.shows, raised.text.replace("`", "")):
        return "differs in the details"
    if isinstance(signature, Signature) and signature.log and not signature.log.search(text):
        return "comes with other lines, which this log does not show"
    return None


def _conditions(signature: Signature | LogSignature, clues: Clues) -> Iterator[str]:
    loader, formats = signature.loader, signature.formats
    possible = [name for name in formats if name in (clues.formats or formats)]
    if possible and _either(possible) != _either(sorted(clues.formats)):
        yield f"the model is {_either(possible)}"
    if signature.content and not clues.content:
        yield CONTENT_WORDS[signature.content]
    if signature.saver:
        yield f"it was saved by Keras {in_words(signature.saver)}"
    if loader and (not clues.keras or _within(loader, clues.keras) != clues.keras):
        yield f"it is loaded by Keras {in_words(loader)}"
    if signature.when:
        yield signature.when
    elif isinstance(signature, Signature) and signature.architecture:
        plain = re.fullmatch(r'"?(\w+)"?', signature.architecture.pattern)
        yield f"its config mentions `{plain[1]}`" if plain else "it has the layers that the cause describes"


def _within(releases: str, versions: Sequence[str]) -> list[str]:
    allowed = SpecifierSet(releases)
    return [
        version for version in versions if allowed.contains(version.removesuffix("-tf"), prereleases=True)
    ]


def _either(formats: Sequence[str]) -> str:
    names = [name for name in formats if name != "keras-windows" or "keras" not in formats]
    return " or ".join(dict.fromkeys(FORMAT_WORDS[name] for name in names))


def in_words(releases: str) -> str:
    """'>=3,<3.3' is '3 or later, before 3.3'."""
    forms = {">=": "{} or later", ">": "after {}", "<": "before {}", "<=": "up to {}", "!=": "other than {}"}
    bounds = sorted(SpecifierSet(releases), key=lambda bound: bound.operator, reverse=True)
    return ", ".join(forms.get(bound.operator, "{}").format(bound.version) for bound in bounds)


def _first_of_each(matches: list[Match]) -> list[Match]:
    best: dict[str, Match] = {}
    for one in matches:
        best.setdefault(one.mode, one)
    return list(best.values())

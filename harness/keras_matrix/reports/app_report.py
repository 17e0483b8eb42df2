"""What `app` found, as JSON and for the terminal."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from rich.console import Console

from ..apps.mending import DIFF, Tried
from ..apps.starting import LoadedModel, State
from ..cells import Verdict
from ..judging.catalogue import Catalogue
from .model_report import say
from .text import VERDICT_WORDS, printable, sentence

HEADLINES = {
    "sound": "The app starts, and its models predict as they did when they were saved.",
    "unverified": "The app starts, but not all of its models could be proven.",
    "needs": "The app could not be tried here. That does not mean that it is broken.",
    "broken": "The app is broken.",
}


class AppResults(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    schema_number: Literal[1] = Field(default=1, alias="schema")
    entry: str
    python: str
    date: str
    state: State  # Of the app as it was given, as are the fields down to `models`.
    installed: dict[str, str]
    error: str | None
    needs: list[str]
    modes: list[str]
    models: list[LoadedModel]
    remedies: list[str]  # Those that together are proven.
    tried: list[Tried]
    output: str | None = None
    diff: str | None = None
    notes: list[str]


def show_start(results: AppResults, catalogue: Catalogue, console: Console) -> None:
    versions = [
        f"{name} {v}"
        for name, v in results.installed.items()
        if name in ("tensorflow", "tensorflow-cpu", "keras")
    ]
    is_idle = results.state == "sound" and not results.models
    console.print(
        "The app starts, and has no model file." if is_idle else HEADLINES[results.state], style="bold"
    )
    lines = [", ".join([f"{results.entry} as of {results.date}", f"Python {results.python}", *versions])]
    lines += [f"Error: {results.error}"] if results.error else []
    lines += [f"It needs {' and '.join(results.needs)}."] if results.state == "needs" else []
    for name in filter(catalogue.modes.__contains__, results.modes[:1] if results.state != "needs" else []):
        lines.append(f"Cause: {catalogue.modes[name].title} ({name}). {catalogue.modes[name].cause}")
        lines += [f"Remedy: {catalogue.modes[name].remedy}"] * (not results.remedies)
    for model in results.models:
        when = " The app loads it only on request, so that call was made for it." * model.is_on_request
        if model.reason and (not results.error or (not model.modes and model.verdict is Verdict.FAIL)):
            lines.append(f"{model.path} {VERDICT_WORDS[model.verdict]}. {sentence(model.reason)}{when}")
        elif model.verdict is Verdict.PASS:
            lines.append(f"{model.path} predicts the same in Keras {model.keras}.{when}")
    for line in [*lines, *(f"Note: {note}" for note in results.notes)]:
        say(console, line, "  ")


def show_mending(results: AppResults, command: str, console: Console) -> None:
    for tried in (tried for tried in results.tried if not tried.is_kept):
        console.print(printable(f"\nIt did not help to {tried.what}: {tried.reason}"), soft_wrap=False)
    steps = ", and then to ".join(tried.what for tried in results.tried if tried.is_kept)
    if results.remedies:
        why = "That is the least change with which the app starts and predicts the same."
        console.print(printable(f"\nThe cure is to {steps}. {why}"), style="bold", soft_wrap=False)
    elif results.tried and results.tried[-1].outcome == "needs":
        console.print(
            printable(f"\nAfter the step to {results.tried[-1].what}, it cannot be tried here."),
            soft_wrap=False,
        )
    elif results.state != "needs" and results.state != "sound" and not results.output:
        console.print(
            "\nNo patch could be proven, so nothing is written. `--logs` prints the app's whole log."
        )
    if results.output:
        console.print(printable(f"Wrote {results.output}, with exact pins. {DIFF} in it shows every change."))
    elif results.remedies:
        console.print(f"To write the patched copy:\n  {printable(command)}")

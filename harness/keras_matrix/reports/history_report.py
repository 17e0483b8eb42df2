"""What `bisect` found, in the terminal."""

from collections import defaultdict

from rich import box
from rich.console import Console
from rich.table import Table

from ..bisecting.history import History, Stretch
from ..results import describe_outcome
from .model_report import say


def show_history(history: History, console: Console) -> None:
    stack = history.stack
    console.print(f"\nStock Keras on TensorFlow {stack['tensorflow']} and Python {stack['python']}:")
    if history.spans:
        console.print(_table(history.spans), soft_wrap=False)
    for span in history.spans:
        if span.reason:
            say(console, span.reason, f"In {span.first}: ")
    if any(span.reason for span in history.spans):
        console.print()
    for edge, span in zip(history.edges, history.spans[1:], strict=True):
        where = f"Between {edge.before} and {edge.after}" if edge.between else f"At {edge.after}"
        console.print(f"{where} the verdict changes to {_outcome(span)}.", style="bold")
    if len(history.spans) == 1:
        console.print("The verdict is the same in each release that was judged.", style="bold")
    if any(span.inferred for span in history.spans):
        console.print("An inferred release was not run: it lies between two that agree. --all runs each one.")
    _show_unplaced("Out of reach", history.out_of_reach, console)
    if history.out_of_reach:
        console.print("Another --stack or a narrower --keras may reach them.")
    _show_unplaced("Not judged", history.errors, console)
    if history.untried:
        console.print(f"Not tried, after so many errors: {', '.join(history.untried)}")


def _table(spans: list[Stretch]) -> Table:
    table = Table("Keras", "verdict", "tried", "inferred", box=box.SIMPLE_HEAD, pad_edge=False)
    table.columns[0].no_wrap = True
    table.columns[1].overflow = "fold"
    for span in spans:
        releases = " to ".join(dict.fromkeys([span.first, span.last]))
        table.add_row(releases, _outcome(span), " ".join(span.tried), " ".join(span.inferred))
    return table


def _outcome(span: Stretch) -> str:
    return describe_outcome(span.verdict, span.modes)


def _show_unplaced(label: str, reasons: dict[str, str], console: Console) -> None:
    releases = defaultdict(list)
    for release, reason in reasons.items():
        releases[reason].append(release)
    for reason, some in releases.items():
        say(console, f"{', '.join(some)} ({reason})", f"{label}: ")

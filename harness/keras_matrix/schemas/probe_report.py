"""What the probe reports. These are facts; judging them happens elsewhere."""

import re
import signal
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

WRAPPER = re.compile(
    r"Exception encountered when calling \S+.*\.\s*$"
)  # The real message is on the next line.


class Reported(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants", defer_build=True)


class Frame(Reported):
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line} {self.function}"


class Raised(Reported):
    type: str
    message: str
    frames: list[Frame]

    @property
    def summary(self) -> str:
        """One line. Keras wraps an error in a dump of the config, and puts the cause after it."""
        cause = self.message.rpartition("Exception encountered: ")[2].strip()
        first, *rest = [re.sub(r"\x1b\[\d*m", "", line) for line in cause.split("\n") if line.strip()] or [""]
        line = " ".join([first, *rest[:1]]) if WRAPPER.search(first) else first
        return f"{self.type}: {line[:300]}{'...' if len(line) > 300 else ''}"


class Versions(Reported):
    python: str
    tensorflow: str | None
    keras: str
    backend: str = "tensorflow"
    backend_version: str | None = None
    cuda_build: bool


class Training(Reported):
    optimizer: str
    settings: dict[str, Any]
    step: int
    learning_rates: list[float] | None  # None where a reference does not know them, as with the next.
    slots: dict[str, str] | None
    loss: float
    metrics: dict[str, float]
    is_cross_entropy: bool = False
    next_step_is_finite: bool = False


class Measure(Reported):
    """What one array of ``outputs.npz`` holds."""

    kind: Literal["output", "mean", "spread", "activation", "table"]
    name: str  # An output's position, or a layer's name.
    within: str = ""  # The nested models that hold the layer.
    group: int = 0  # Of the blocks of inputs that have one shape.
    units: int = 0  # In a row of the whole activation, of which the array is a sample.
    is_random: bool = False
    is_code: bool = False  # Whether the layer runs code that is not Keras's.


class Interface(Reported):
    """How an app calls the model. The keys are None unless it takes or gives a dict."""

    input_keys: list[str] | None
    input_names: list[str]
    input_dtypes: list[str]
    output_keys: list[str] | None
    output_names: list[str]
    output_dtypes: list[str]


class Port(Reported):
    """One input of a model."""

    names: list[str]  # The one by which it is called is first.
    shape: list[int | None] | None  # Of one row. None if even the rank is open.
    dtype: str


class PortPair(Reported):
    old: int  # A position, as is the next.
    new: int
    by: Literal["name", "shape", "elimination", "order"]


class Wiring(Reported):
    """How NEW of `compare` was put in OLD's place."""

    old_inputs: list[Port]
    new_inputs: list[Port]
    inputs: list[PortPair]
    groups: list[int]  # Those of OLD's groups of inputs that NEW takes.
    outputs: list[PortPair] = []
    output_names: list[str] = []
    runtime: str | None = None  # Of an export.

    @property
    def is_paired(self) -> bool:
        return len(self.inputs) == len(self.old_inputs) == len(self.new_inputs)


class Device(Reported):
    """What a process in a CUDA environment found."""

    gpus: list[str]
    tf32: bool
    memory_growth: bool
    driver: str | None
    cuda: str | None
    cudnn: str | None
    ops: dict[str, dict[str, int]] = {}  # By kind of device, the count of each op of a forward pass.


class Ending(Reported):
    """How the job's process ended."""

    timed_out: bool = False
    out_of_memory: bool = False
    signal: int | None = None
    exit_code: int | None = None
    fault: str = ""  # Why the server could not write the job's log.

    @property
    def was_killed(self) -> bool:
        """By a signal that comes from outside a process."""
        return self.signal in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)

    def __str__(self) -> str:
        if self.timed_out:
            return "ran out of time"
        if self.out_of_memory:
            return "ran out of memory (KERAS_MATRIX_MEMORY sets the limit)"
        if self.signal:
            return f"died of signal {self.signal} ({signal.strsignal(self.signal)})"
        return f"exited with code {self.exit_code}"


class AppLoad(Reported):
    """One model that an app loaded, or tried to. It has a report of its own."""

    path: str
    is_on_request: bool


class ProbeReport(Reported):
    stage: str = "setup"
    finished: bool = False
    ending: Ending = Ending()
    environment: Versions | None = None
    device: Device | None = None
    libraries_asked: list[str] = []
    libraries_open: list[str] = []
    error: Raised | None = None
    warnings: list[str] = []
    training: Training | None = None
    measures: list[Measure] = []
    blocks: list[list[int]] = []  # For each group of inputs, the rows in each of its blocks.
    precision: str = "float32"  # The coarsest dtype in which a layer computes.
    interface: Interface | None = None
    wiring: Wiring | None = None
    acting_in_training: list[str] | None = None  # The layers that give something else in training.
    not_compared: list[str] = []
    passes: list[str] = []
    lost: list[str] = []
    lifted: list[str] = []  # What each piece of code became.
    holds_code: bool = False
    shims_imported: bool = False
    model: str | None = None
    architecture: str = ""
    custom_objects: list[str] = []  # The names that the user's file gave.
    notes: list[str] = []  # What the user should know about a reference, such as the inputs chosen.
    cautions: list[str] = []  # Reasons to trust its verdicts less.
    doubt: str | None = None  # Why a reference's predictions prove nothing, if so.
    loads: list[AppLoad] = []
    needs: list[str] = []  # What an app that failed had asked for in vain, such as the network.
    log: str = ""

    @property
    def backend(self) -> str:
        return self.environment.backend if self.environment else "tensorflow"

    @property
    def failure(self) -> str:
        return self.error.summary if self.error else f"the process {self.ending}"

    @property
    def is_outside_the_work(self) -> bool:
        """Whether it stopped in the probe's own code or in the import, where the model has no part."""
        return self.stage in ("setup", "import")

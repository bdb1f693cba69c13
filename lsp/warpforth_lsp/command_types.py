"""The arguments and results of the server's commands, as they are in JSON. docs/language-server.md describes them.

`scripts/command_types.py` makes the VS Code extension's types from these.
"""

from typing import Literal, NotRequired, TypedDict

# A string where a JSON number would be wrong: NaN, an infinity, or an integer past 2^53.
Value = int | float | str


class Position(TypedDict):
    line: int
    character: int


class Range(TypedDict):
    start: Position
    end: Position


class Location(TypedDict):
    """A range in one file, as that was when the command began."""

    uri: str
    range: Range


class Mark(Location):
    """A location, with what happened there."""

    message: str


class NoArgument(TypedDict):
    pass


class FileArgument(TypedDict):
    uri: str


class KernelArgument(FileArgument, total=False):
    """Names a kernel. A file with only one needs no `kernel`."""

    kernel: str
    show: bool


class RunArgument(KernelArgument, total=False):
    device: str
    sanitize: bool
    limit: int
    timeout: float


class PtxArgument(KernelArgument, total=False):
    arch: str
    assemble: bool
    general: bool


class SelectionArgument(FileArgument):
    range: Range


class Fallible(TypedDict, total=False):
    """A command that failed has both of these fields."""

    error: str
    failure: str


class Difference(TypedDict):
    name: str
    index: int
    field: NotRequired[str]
    expected: Value
    actual: Value


class Expectation(TypedDict):
    passed: bool
    checked: int
    wrong: int
    wrongElements: dict[str, list[int]]
    wrongFields: NotRequired[dict[str, list[str]]]
    differences: list[Difference]
    reasons: NotRequired[list[str]]


class Frame(Location):
    """One word of a trace, which starts at an access and goes on with the calls that led to it."""

    file: str
    line: int
    column: int
    word: str


class Traced(Location):
    """The location is that of an access itself. `file`, `line` and `column` are in the kernel's own source."""

    file: str
    line: int
    column: int
    trace: list[Frame]


class ThreadAccess(Traced):
    block: list[int]
    thread: list[int]


class Finding(ThreadAccess):
    code: str
    message: str
    label: str
    help: str
    array: str | None
    index: int | None
    field: str | None
    count: int
    other: ThreadAccess | None
    scheduleSeed: int | None
    related: list[Mark]


class Writes(TypedDict):
    never: int
    once: int
    moreThanOnce: int


class ArrayCounts(TypedDict):
    space: str
    loads: int
    stores: int
    atomics: int
    bytesRead: int
    bytesWritten: int
    writes: Writes | None
    fieldWrites: NotRequired[dict[str, Writes]]


class SiteCounts(Traced):
    word: str
    kind: str
    space: str
    arrays: list[str]
    requests: int
    accesses: int
    transactions: int
    fewestTransactions: int
    efficiency: float
    bankConflicts: int


class Counts(TypedDict):
    globalLoads: int
    globalStores: int
    sharedLoads: int
    sharedStores: int
    atomics: int
    barriers: int
    arrays: dict[str, ArrayCounts]
    sites: list[SiteCounts]


class Field(TypedDict):
    """One number in a record, such as `pos[1]`. `path` has the keys that lead to it in the record's object."""

    name: str
    dtype: str
    path: list[str | int]


class RunResult(Fallible):
    """The optional fields are missing if the run failed before it could give them."""

    revision: str
    ok: bool
    kernel: NotRequired[str]
    device: str | None
    deviceName: NotRequired[str]
    grid: NotRequired[list[int]]
    block: NotRequired[list[int]]
    seconds: float | None
    note: NotRequired[str]
    outputs: dict[str, list[Value] | list[dict[str, object]]]
    shapes: dict[str, list[int]]
    dtypes: NotRequired[dict[str, str]]
    fields: NotRequired[dict[str, list[Field]]]
    written: NotRequired[list[str]]
    truncated: list[str]
    expect: Expectation | None
    printed: str
    printedIsCut: bool
    places: NotRequired[list[Mark]]
    ranges: NotRequired[list[Range]]
    findings: NotRequired[list[Finding]]
    counts: NotRequired[Counts | None]


class Occupancy(TypedDict):
    """How many blocks, and so warps, one multiprocessor holds at a time."""

    block: list[int]
    blocks: int
    warps: int
    mostWarps: int
    limitedBy: list[str]
    blocksAllowedBy: dict[str, int]


class PtxResult(Fallible):
    revision: str
    kernel: NotRequired[str]
    ptx: str | None
    arch: str | None
    lines: list[int | None]
    variant: NotRequired[Literal["launched", "general"]]
    whyGeneral: NotRequired[str]
    sharedBytes: NotRequired[int]
    registers: NotRequired[int]
    localBytes: NotRequired[int]
    spillStoreBytes: NotRequired[int]
    spillLoadBytes: NotRequired[int]
    wgmmaWarnings: NotRequired[list[str]]
    whyNoRegisters: NotRequired[str]
    occupancy: NotRequired[Occupancy]
    whyNoOccupancy: NotRequired[str]


class Revision(TypedDict):
    """`revision` is null if the file cannot be read."""

    revision: str | None
    uris: list[str]


class Inputs(TypedDict):
    """What a run of a file would start from. `samples` is a digest of the state of its sample files."""

    revision: str
    samples: str
    includePath: list[str]


class Evaluable(TypedDict):
    """`range` is null if there is no word that gives a value by itself."""

    range: Range | None


class Kernel(TypedDict):
    """`range` is that of its `kernel` line."""

    name: str
    range: Range


class Kernels(TypedDict):
    kernels: list[Kernel]


class PhraseEffect(TypedDict):
    """`effect` is null if the selection has none, and `reason` then says why."""

    effect: str | None
    reason: NotRequired[str]


class StandardLibrary(TypedDict):
    uri: str
    isInstalled: bool


class Gpu(TypedDict):
    device: str
    name: str
    arch: str


class Machine(Fallible, total=False):
    gpu: Gpu | None
    whyNoGpu: str | None
    cpu: str
    architectures: list[str]


DEVICE = "warpforth.device"
EFFECT = "warpforth.effect"
EVALUABLE = "warpforth.evaluable"
INPUTS = "warpforth.inputs"
KERNELS = "warpforth.kernels"
PTX = "warpforth.ptx"
REVISION = "warpforth.revision"
RUN = "warpforth.run"
STANDARD_LIBRARY = "warpforth.standardLibrary"

# Each command's argument and result.
COMMANDS: dict[str, tuple[type, type]] = {
    DEVICE: (NoArgument, Machine),
    EFFECT: (SelectionArgument, PhraseEffect),
    EVALUABLE: (SelectionArgument, Evaluable),
    INPUTS: (FileArgument, Inputs),
    KERNELS: (FileArgument, Kernels),
    PTX: (PtxArgument, PtxResult),
    REVISION: (FileArgument, Revision),
    RUN: (RunArgument, RunResult),
    STANDARD_LIBRARY: (NoArgument, StandardLibrary),
}

"""Recording a function's operations without running them, so that they can be replayed.

Its arrays have stand-ins for memory. A number that will differ from one replay to the next is
`Deferred`: it has a formula, which each replay works out anew.
"""

from collections.abc import Callable, Iterable, Sequence
from threading import get_ident
from typing import TYPE_CHECKING, Any

from clarray._graph import modes
from clarray._graph.bounds import written_by
from clarray._graph.operation import Node
from clarray._runtime.pool import Loan, Memory, no_block

if TYPE_CHECKING:
    from clarray._graph.window import Window

MOST_NODES = 1 << 20


class TooLongError(BaseException):
    """A trace has reached its limit. It is no `Exception`, so that the function cannot catch it."""


class Deferred:
    """A host value that each replay works out anew."""

    __slots__ = ("number", "sample", "trace")

    def __init__(self, trace: "Trace", number: int, sample: Any) -> None:
        self.trace = trace
        self.number = number
        # Its value in the call that is being traced.
        self.sample = sample


class Formulas:
    """How the deferred values of a trace follow from those that a replay is given."""

    def __init__(self) -> None:
        self.given = 0
        # A function, its arguments, and the place and the number of each that is deferred.
        self.steps: list[tuple[Callable[..., Any], list[Any], list[tuple[int, int]]]] = []

    def evaluate(self, given: Sequence[Any]) -> list[Any]:
        """Return all the values, by number."""
        values = list(given)
        for function, constants, places in self.steps:
            arguments = constants.copy()
            for at, number in places:
                arguments[at] = values[number]
            values.append(function(*arguments))
        return values


class _StandIn(Memory):
    """Memory that has no block, and that only its own trace can use."""

    __slots__ = ()

    backing: tuple["Trace", Loan]  # type: ignore[assignment]

    @property
    def loan(self) -> Loan:  # type: ignore[override]
        trace, loan = self.backing
        if trace.thread != get_ident():
            raise RuntimeError(
                "compile: this array has no values, because the compiled function that makes it "
                "is still being traced in another thread, or failed"
            )
        return loan


def make_real(stand_in: Memory, memory: Memory) -> None:
    """Let a stand-in that outlives its trace be another name for `memory`."""
    stand_in.__class__ = Memory
    stand_in.backing, stand_in.loan = memory, memory.loan


class Trace(modes.Mode):
    """The nodes that one thread records in place of running them."""

    def __init__(self, window: "Window | None" = None) -> None:
        super().__init__(refuser="compiled")
        # None once the trace has ended.
        self.thread: int | None = get_ident()
        self.window = window
        self.nodes: list[Node] = []
        # The lengths of `nodes` at which statements ended.
        self.ends: list[int] = []
        # The stand-ins for what a replay is given, and for what it makes.
        self.given: dict[Loan, int] = {}
        self.made: set[Loan] = set()
        # Real memory that the function reached by other ways.
        self.captured: dict[Loan, Memory] = {}
        # Host memory that it has imported, which a real call might make anew.
        self.imported: set[Loan] = set()
        self.formulas = Formulas()
        # The number of the value that each call of `apply` has given.
        self._applied: dict[Any, int] = {}
        # Weak references to objects that each replay makes anew, and so must not be kept.
        self.objects: list[Callable[[], Any]] = []
        # Weak references to objects that no replay can make. Each has `_refuse` to say so.
        self.unfit: list[Callable[[], Any]] = []
        # How many elements are true in each mask that was uploaded to be an index.
        self.counts: dict[Loan, int] = {}
        # What each replay adds to its queue's `late_checks`.
        self.late_checks: dict[Callable[[], None], None] = {}

    def stand_in(self) -> Memory:
        """Return memory that stands for the next of those that a replay is given."""
        memory, loan = self._new_stand_in(0)
        self.given[loan] = len(self.given)
        return memory

    def allocate(self, window: "Window", nbytes: int) -> Memory:
        """Return memory that stands for what each replay will borrow."""
        self._check_device(window)
        memory, loan = self._new_stand_in(nbytes)
        self.made.add(loan)
        return memory

    def record(self, window: "Window", node: Node, assigns: bool) -> None:
        """Append a node."""
        self._check_device(window)
        if len(self.nodes) >= MOST_NODES:
            raise TooLongError
        if self.imported:
            self.check_not_imported(written_by(node), "write to")
        for loan in node[1]:
            if loan not in self.made:
                self.capture(loan)
        self.nodes.append(node)
        if assigns:
            self.ends.append(len(self.nodes))

    def check_not_imported(self, loans: Iterable[Loan], verb: str) -> None:
        """Raise if one call's use of some memory would show in the next."""
        if not self.imported.isdisjoint(loans):
            raise RuntimeError(
                f"compile: a compiled function cannot {verb} host memory that it has imported "
                f"itself; import it outside the function, or copy it{modes.users_line()}"
            )

    def capture(self, loan: Loan) -> None:
        """Keep the memory of a loan, unless it is a stand-in."""
        if loan not in self.made and loan not in self.given and (memory := loan()) is not None:
            self.captured[loan] = memory

    def variable(self, sample: Any, kind: type[Deferred] = Deferred) -> Deferred:
        """Return the next of the values that a replay is given. They come before any formula."""
        self.formulas.given += 1
        return kind(self, self.formulas.given - 1, sample)

    def defer(
        self, sample: Any, function: Callable[..., Any], *arguments: Any, kind: Any = Deferred
    ) -> Any:
        """Return `function(*arguments)` as each replay will call it, in this same order."""
        constants, places = list(arguments), []
        for at, each in enumerate(arguments):
            if issubclass(type(each), Deferred):
                is_own = each.trace is self
                constants[at] = None if is_own else each.sample
                places += [(at, each.number)] * is_own
        formulas = self.formulas
        formulas.steps.append((function, constants, places))
        return kind(self, formulas.given + len(formulas.steps) - 1, sample)

    def apply(
        self, sample: Any, function: Callable[..., Any], *arguments: Any, kind: Any = Deferred
    ) -> Any:
        """Do as `defer` for a function with no effects, whose repeats in a loop share a formula."""
        # Equal constants may differ in type, or in the sign of a zero.
        parts = (
            (id(x.trace), x.number) if issubclass(type(x), Deferred) else (x, type(x), repr(x))
            for x in arguments
        )
        key = function, *parts
        try:
            return kind(self, self._applied[key], sample)
        except KeyError:
            self._applied[key] = self.formulas.given + len(self.formulas.steps)
        except TypeError:
            pass
        return self.defer(sample, function, *arguments, kind=kind)

    def refuse_read(self) -> None:
        """Raise, because an operation needs values that no one has computed."""
        raise RuntimeError(
            "compile: a compiled function cannot read the values of an array, nor use an operation "
            "that must: one whose result's shape depends on them, or one that runs on the host"
            f"{modes.users_line()}"
        )

    def uploaded(self, values: Any) -> None:
        """Note that host values have become a constant of the trace."""

    def _new_stand_in(self, nbytes: int) -> tuple[Memory, Loan]:
        memory = _StandIn()
        loan = Loan(memory)
        loan.block = no_block(nbytes)
        memory.backing = self, loan
        return memory, loan

    def _check_device(self, window: "Window") -> None:
        self.window = self.window or window
        if window is not self.window:
            raise RuntimeError(
                f"compile: a compiled function runs on one device only{modes.users_line()}"
            )


def current_trace() -> Trace | None:
    """Return the trace that this thread is recording, if any."""
    mode = modes.current() if modes.modes else None
    return mode if isinstance(mode, Trace) else None


def apply_later(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments)`, of which one is deferred. The function has no effects."""
    deferred = [each for each in arguments if issubclass(type(each), Deferred)]
    samples = (each.sample if issubclass(type(each), Deferred) else each for each in arguments)
    trace, result = deferred[0].trace, function(*samples)
    return result if trace.thread is None else trace.apply(result, function, *arguments)


def deferred_places(scalars: Sequence[Any]) -> tuple[tuple[int, int], ...]:
    """Return the place and the number of each deferred scalar."""
    if Deferred not in map(type, scalars):
        return ()
    return tuple((at, each.number) for at, each in enumerate(scalars) if type(each) is Deferred)


def filled_in(
    scalars: Sequence[Any], places: Sequence[tuple[int, int]], values: list[Any]
) -> list[Any]:
    """Return scalars with the values of the deferred ones."""
    filled = list(scalars)
    for at, number in places:
        filled[at] = values[number]
    return filled

"""The C extension in writer/python/trace. No tracer records the frames of this package, or the
built-in functions that they call."""

from collections.abc import Callable
from types import CodeType
from typing import TypeVar, final

_T = TypeVar("_T")

@final
class Tracer:
    """Times every call. Tracers nest and overlap, with each other and with other profilers.
    sys.getprofile() gives what it would without them."""

    def start(self, threads: bool = True) -> None:
        """Traces this thread, or all that run or will. Each start needs its own stop.
        Raises RuntimeError if other tools have taken all of sys.monitoring, or if another
        interpreter of the process has traced."""

    def stop(self) -> None:
        """Undoes this thread's last start, or else one for all threads. The totals stay."""

    def clear(self) -> None:
        """Forgets the totals. Open calls go on gathering time, but are not counted again."""

    def dumps(self) -> bytes:
        """A pstats dump, open calls included. Any thread may ask, at any time."""

def call_unseen(function: Callable[..., _T], /, *args: object) -> _T:
    """Calls a function with every profiler and debugger of this thread paused."""

def call_as_outermost(function: Callable[..., object] | CodeType, /, *args: object) -> object:
    """Calls a function, or runs code with the given globals, as if no frame lay below it."""

def hide_thread() -> None:
    """Takes this thread out of every tracer for good, with what it has done so far."""

def is_tracing() -> bool:
    """Whether any tracer runs, on any thread."""

def listen(event: str, callback: Callable[..., object], /) -> None:
    """Has `callback` called, unseen, with the arguments of every audit event of that name."""

def show_mpi4py(make_stand_in: Callable[[str], Callable[..., object]], /) -> None:
    """Leads each call of mpi4py 4 through `make_stand_in(name)(function, args, keywords)`."""

def rewrite_arguments(builtin: object, rewrite: Callable[..., tuple[object, ...]], /) -> None:
    """Has the built-in function's positional arguments pass through `rewrite`, unseen. If that
    raises an Exception, they stay as they were. It serves five functions."""

def environment() -> list[bytes]:
    """What a command would inherit, with the variables that C code has set."""

def launcher_rank() -> str:
    """RANK/SIZE as a launcher's variables give them; empty if there are none."""

def add_to_counter(key: str, amount: float, /) -> None:
    """Adds to the value of a region's line."""

@final
class Clock:
    """Adds seconds to a region's line while every pause is undone. It begins with one."""

    def __new__(cls, key: str, /) -> Clock: ...
    def pause(self) -> None: ...
    def resume(self) -> None: ...

def is_child_process() -> bool:
    """Whether this is a fork, or a worker of multiprocessing."""

def expand(template: bytes, /) -> str:
    """Fills in %d, %h, %j and %% as the writer does. If no launcher gave this process a rank, the
    first call claims one."""

def store(
    path: bytes,
    last_suffix: str | None,
    content: bytes,
    is_pstats: bool,
    needs_pid: bool,
    is_fork: bool,
    start_ms: int,
    elapsed_ms: int,
    /,
) -> tuple[str, object]:
    """Writes a dump and its origin to `path`, with .pidN added if `needs_pid` or if another's dump
    must stay. `last_suffix` is what this process added before, or None. Gives the suffix, and a
    lock that shows other hosts that this process runs."""

def start_writer(
    source: Tracer | Callable[[], bytes],
    stop: Callable[[], object],
    is_pstats: bool,
    output: bytes,
    every: float,
    push: bytes,
    is_child: bool,
    timed_threads: str,
    /,
) -> str:
    """Keeps the source's dump on the disk, and returns its origin line. `stop` is called before the
    last dump, on any thread. An empty dump is not written, and an empty `push` means none.
    `timed_threads` is "all", "main", or empty if the source measures no time."""

def act_as_worker(least_cpu_time: float, /) -> None:
    """From now on the writer prints nothing, and dumps only once the process has used so many
    seconds of CPU time."""

def resume_writer() -> None:
    """In a forked child, goes on under the child's own name."""

def dump_now() -> None: ...
def finish_writer() -> None: ...

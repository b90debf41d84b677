"""Kernels and the threads that run them.

A kernel is a serial function of a task number. Calling it posts its tasks on a board, in one queue
for each thread. A thread empties its own queue, whose data is probably in its cache, and then helps
with the others. So no result depends on a worker being awake, or on who ran which task.

Workers watch the board from compiled code, without the GIL, and start within a microsecond. After
about a millisecond without work they go to sleep.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Annotated, Any

import numpy as np
from numba import types

from minidl.fast.runtime import recording
from minidl.fast.runtime.cache import compiled, inlined
from minidl.fast.runtime.cpu import THREADS
from minidl.fast.runtime.forking import PREPARING
from minidl.fast.runtime.simd import atomic, bind, call, call_compiled

# A kernel's annotations are its signature. It sees every array as flat.
Floats = Annotated[np.ndarray, types.float32[::1]]
Bytes = Annotated[np.ndarray, types.uint8[::1]]
Integers = Annotated[np.ndarray, types.int32[::1]]
Offsets = Annotated[np.ndarray, types.int64[::1]]

# Places on the board. Those that different threads write are 128 bytes apart.
SIZE, GIVE_WAY = 0, 1  # how many threads; the system call that offers the core to another
ENTRY, KERNEL, PLACE = 2, 3, 4  # the job, as `bind` describes it
BUSY, DONE, FAILED = 16, 32, 33
QUEUES, APART = 48, 16
LEFT, END = 0, 1  # within a queue: how many tasks are unclaimed, and the number after its last


class Kernel:
    """Decorates function(task, *arguments); calling it with (tasks, *arguments) runs them all."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        scalars = {int: types.int64, float: types.float32}
        hints = [hint for name, hint in function.__annotations__.items() if name != "return"]
        self.kinds = tuple(scalars.get(hint) or hint.__metadata__[0] for hint in hints)
        self._arrays = [at for at, hint in enumerate(hints[1:]) if hint not in scalars]
        self._code: tuple[Any, int, int, Any] | None = None

    def _load(self) -> tuple[Any, int, int, Any]:
        with PREPARING:
            if self._code is None:
                body = compiled(self._function, self.kinds, for_python=False)
                launch = _launcher(self.kinds[1:]).entry_point
                self._code = launch, poster(), _address_of(body), body
            return self._code

    def __call__(self, tasks: int, *arguments: Any) -> None:
        launch, post, address, _ = self._code or self._load()
        flat = list(arguments)
        for at in self._arrays:
            flat[at] = flat[at].ravel()
        if recorder := recording.current.get():
            recorder.launched(self, tasks, flat)
            if recorder.rehearsal:
                return
        if launch(ready_board(tasks), post, address, tasks, tuple(flat)):
            raise IndexError(f"The kernel {self._function.__name__} went outside an array.")

    def addresses(self) -> tuple[int, int]:
        """The `entry` and `kernel` for `_post`. A launch that posts nothing gives the first."""
        launch, _, address, _ = self._code or self._load()
        blanks = (np.empty(0, one.dtype.name) if hasattr(one, "dtype") else 0 for one in self.kinds)
        return launch(_pool.board, 0, address, 0, tuple(blanks)[1:]), address


def _address_of(function: Any) -> int:
    return int(function.library.get_pointer_to_function(function.fndesc.llvm_func_name))


def ready_board(tasks: int) -> Offsets:
    """The board, with the workers awake if there will be tasks for them."""
    if _pool.asleep and tasks > 1:
        _pool.wake()
    return _pool.board


def tasks_for(work: int, most: int, grain: int = 1 << 14) -> int:
    """How many tasks to cut `work` into: none below `grain`, and a few for each thread."""
    return max(1, min(work // grain, most, 4 * THREADS))


@inlined
def share(task: int, tasks: int, count: int) -> tuple[int, int]:
    """The start and stop of a task's part of `count` things."""
    return count * task // tasks, count * (task + 1) // tasks


@inlined
def _work(board: Offsets, me: int) -> int:
    """Run tasks until no queue has any left. Returns how many."""
    done = 0
    for turn in range(board[SIZE]):
        queue = QUEUES + APART * ((me + turn) % board[SIZE])
        while atomic("read", board, queue + LEFT, 0) > 0:
            left = atomic("add", board, queue + LEFT, -1)
            if left > 0:  # the claim holds, so the poster is waiting and the job stays valid
                if call(board[ENTRY], (board[KERNEL], board[PLACE], board[queue + END] - left)):
                    board[FAILED] = 1
                done += 1
    if done:
        atomic("add", board, DONE, done)
    return done


def _launch(board: Offsets, post: int, kernel: int, tasks: int, arguments: Any) -> int:
    entry, place = bind(arguments)
    return call_compiled(post, (board, entry, kernel, place, tasks)) if post else entry


def _post(board: Offsets, entry: int, kernel: int, place: int, tasks: int) -> int:
    """Run a kernel's tasks, with the workers' help. Returns 1 if any raised."""
    failed = 0
    if tasks == 1 or atomic("xchg", board, BUSY, 1):  # another caller has the workers
        for task in range(tasks):
            failed |= call(entry, (kernel, place, task))
        return failed
    board[ENTRY], board[KERNEL], board[PLACE] = entry, kernel, place
    board[DONE] = board[FAILED] = 0
    for thread in range(board[SIZE]):
        start, stop = share(thread, board[SIZE], tasks)
        board[QUEUES + APART * thread + END] = stop
        atomic("xchg", board, QUEUES + APART * thread + LEFT, stop - start)
    _work(board, 0)
    waited = 0
    while atomic("read", board, DONE, 0) < tasks:
        waited += 1
        if waited > 200_000:  # the worker that has the last task may need this very core
            call(board[GIVE_WAY], ())
    failed = board[FAILED]
    atomic("xchg", board, BUSY, 0)
    return failed


def _serve(board: Offsets, me: int) -> None:
    idle = 0
    while idle < 4000:
        idle = 0 if _work(board, me) else idle + 1
        call(board[GIVE_WAY], ())


@cache
def _launcher(kinds: tuple[Any, ...]) -> Any:
    signature = (types.int64[::1], *[types.int64] * 3, types.Tuple(kinds))
    return compiled(_launch, signature, for_python=True)


@cache
def _compiled_post() -> Any:
    return compiled(_post, (types.int64[::1], *[types.int64] * 4), for_python=False)


def poster() -> int:
    """The address of `_post`, for `call_compiled`."""
    with PREPARING:
        return _address_of(_compiled_post())


class _Pool:
    """The board, and the workers, which start when they are first needed."""

    def __init__(self) -> None:
        if sys.platform == "win32":
            give_way = ctypes.windll.kernel32.SwitchToThread
        else:
            give_way = ctypes.CDLL(None).sched_yield
        self.board = np.zeros(QUEUES + APART * THREADS, np.int64)
        self.board[SIZE] = THREADS
        self.board[GIVE_WAY] = ctypes.cast(give_way, ctypes.c_void_p).value or 0
        self.asleep = [self._starter(me) for me in range(1, THREADS)]  # a way to wake each

    def wake(self) -> None:
        while self.asleep:
            with suppress(IndexError):  # another caller was quicker
                self.asleep.pop()()

    def _starter(self, me: int) -> Callable[[], None]:
        def run(serve: Any) -> None:
            alarm = threading.Semaphore(0)
            while True:
                serve(self.board, me)
                self.asleep.append(alarm.release)
                alarm.acquire()

        def start() -> None:
            threading.Thread(target=run, args=[_server().entry_point], daemon=True).start()

        return start


@cache
def _server() -> Any:
    return compiled(_serve, (types.int64[::1], types.int64), for_python=True)


_pool = _Pool()
if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.__init__)  # type: ignore[misc]

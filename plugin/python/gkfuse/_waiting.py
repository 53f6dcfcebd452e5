"""Lets Ctrl-C through while the compiler works, which Python cannot interrupt."""

import atexit
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_Result = TypeVar("_Result")


def _finish(abandoned: threading.Thread) -> None:
    """The libraries must not be unloaded under it. A process that ends by Ctrl-C does not unload them."""
    if getattr(sys, "last_type", None) is not KeyboardInterrupt:
        abandoned.join()


def interruptibly(work: Callable[[], _Result]) -> _Result:
    """Work that is interrupted goes on in the background, and its result is dropped."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    helper = threading.Thread(target=run, daemon=True)
    try:
        helper.start()
    except RuntimeError:  # The process may start no more threads.
        return work()
    try:
        return outcome.result()
    except KeyboardInterrupt:
        atexit.register(_finish, helper)
        raise

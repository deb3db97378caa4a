"""Runs a rival in a process of its own, as a peer may need another Python and torch."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

_WAKING_SECONDS = 0.01


class Remote:
    """Runs a `module` that calls :func:`serve`. It is stopped between its turns, as
    idle OpenMP threads would spin in another's."""

    def __init__(self, python: Path, module: str, name: str, folder: Path) -> None:
        self._name = name
        self._child = subprocess.Popen(
            [python, "-m", module, name, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"DGLBACKEND": "pytorch"},
        )

    def ask(self, method: str, *arguments: Any) -> Any:
        child = self._child
        assert child.stdin is not None
        assert child.stdout is not None
        child.send_signal(signal.SIGCONT)
        print(json.dumps([method, arguments]), file=child.stdin, flush=True)
        if not (answer := child.stdout.readline()):
            raise SystemExit(f"{self._name} ended with status {child.wait()}")
        child.send_signal(signal.SIGSTOP)
        return json.loads(answer)

    def close(self) -> None:
        self._child.kill()
        self._child.communicate()


def serve(make_worker: Callable[[str, Path], object]) -> None:
    """Calls the worker's methods as a :class:`Remote` asks, in lines of JSON."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # DGL prints as it is imported.
    worker = make_worker(sys.argv[1], Path(sys.argv[2]))
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), file=answers, flush=True)


def seconds_per_call(function: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    _wake_threads()
    start = time.perf_counter()
    for each in inputs:
        function(each)
    return (time.perf_counter() - start) / len(inputs)


def _wake_threads() -> None:
    """A process that was stopped takes a while to spread its threads over the cores."""
    ones, end = torch.ones(2**17), time.perf_counter() + _WAKING_SECONDS
    while torch.get_num_threads() > 1 and time.perf_counter() < end:
        ones.add_(1)

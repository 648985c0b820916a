"""Runs programs in the kit until a deadline, and keeps their logs."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from card import Card
from results import Result

# Each process holds a context of some hundreds of megabytes, and they share the card by turns.
MOST_AT_ONCE = 8


@dataclass
class Job:
    name: str
    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)
    # Words that its standard output must hold, lest it succeed by doing nothing.
    must_say: str = ""


@dataclass
class Ended:
    output: str
    errors: str
    result: Result

    @property
    def passed(self) -> bool:
        return self.result.status == "passed"

    def rows(self) -> list[dict[str, Any]]:
        lines = self.output.splitlines()
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}")]


@dataclass
class Harness:
    kit: Path
    logs: Path
    card: Card
    on_hardware: bool
    variables: dict[str, str]
    deadline: float = 0.0
    is_stopped: bool = False
    running: "set[subprocess.Popen[bytes]]" = field(default_factory=set)

    def stop(self) -> None:
        """Leaves nothing behind to hold the card."""
        self.is_stopped = True
        for process in list(self.running):
            _kill(process)

    def _wait(self, process: "subprocess.Popen[bytes]", seconds: float) -> "int | None":
        self.running.add(process)
        if self.is_stopped:  # The stop came while it was starting.
            _kill(process)
        try:
            return process.wait(seconds)
        except subprocess.TimeoutExpired:
            _kill(process)
            # One that is stuck in the driver may not die.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
            return None
        finally:
            self.running.discard(process)

    def run(self, job: Job) -> Ended:
        seconds = self.deadline - time.monotonic()
        if seconds <= 0 or self.is_stopped:
            return Ended("", "", Result(job.name, "UNFINISHED", "no time was left to start it"))
        # Files, unlike pipes, keep what a killed program has written.
        stem = self.logs / re.sub(r"\W+", "-", job.name)
        logs = stem.with_suffix(".out"), stem.with_suffix(".err")
        with logs[0].open("w") as output_file, logs[1].open("w") as error_file:
            settings = [f"{name}={value}" for name, value in job.variables.items()]
            print("$", shlex.join(settings + job.command), file=error_file, flush=True)
            process = subprocess.Popen(
                job.command,
                cwd=self.kit,
                env={**os.environ, **self.variables, **job.variables},
                stdin=subprocess.DEVNULL,
                stdout=output_file,
                stderr=error_file,
                start_new_session=True,
            )
        status = self._wait(process, seconds)
        output, errors = (log.read_text(errors="replace") for log in logs)
        see = f"see logs/{stem.name}.*"
        if status is None:
            result = Result(job.name, "UNFINISHED", f"stopped after {seconds:.0f} s; {see}")
        elif status != 0 and self.is_stopped:
            result = Result(job.name, "UNFINISHED", f"interrupted; {see}")
        elif status != 0:
            last_line = errors.strip().rpartition("\n")[2][:100]
            result = Result(job.name, "FAILED", f"status {status}: {last_line}; {see}")
        elif job.must_say not in output:
            result = Result(job.name, "FAILED", f"it does not say `{job.must_say}`; {see}")
        else:
            result = Result(job.name, "passed")
        return Ended(output, errors, result)

    def run_all(self, jobs: list[Job]) -> list[Result]:
        at_once = 1 if self.card.is_exclusive else min(MOST_AT_ONCE, len(os.sched_getaffinity(0)))
        with ThreadPoolExecutor(at_once) as threads:
            return [ended.result for ended in threads.map(self.run, jobs)]

    def run_as_one(self, name: str, jobs: list[Job]) -> list[Result]:
        """One line for many jobs, and one more for each of the first few that did not pass."""
        others = [result for result in self.run_all(jobs) if result.status != "passed"]
        summary = f"{len(jobs) - len(others)} of {len(jobs)} runs passed"
        if not others:
            return [Result(name, "passed", summary)]
        others.sort(key=lambda result: result.status != "FAILED")
        data = {result.name: f"{result.status}: {result.summary}" for result in others}
        return [Result(name, others[0].status, summary, data), *others[:3]]


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """The whole group, since compute-sanitizer runs its program as a child."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)

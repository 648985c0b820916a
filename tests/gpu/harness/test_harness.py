"""Tests what a clean run on the test driver never reaches: verdicts, failures and deadlines."""

import array
import contextlib
import io
import json
import math
import os
import tarfile
import tempfile
import threading
import time
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

import correctness
import main
import readme
import record
import results
from card import Card
from jobs import Harness, Job
from results import Result


def figures(ours: float, theirs: float, goal: "dict[str, float] | None") -> dict[str, Any]:
    times = {"ours": {"median": ours}, "theirs": {"median": theirs}}
    return {"name": "it", "against": "peer", "goal": goal, **times}


class Verdicts(unittest.TestCase):
    def test_a_loss_is_shown_and_sets_the_exit_status(self) -> None:
        rate = {"amount": 0.001, "unit": "GB/s"}
        cases = [
            (figures(10.2, 10, {"at_most": 1.03}), "met", "1.020x time", 0),
            (figures(10.4, 10, {"at_most": 1.03}), "MISSED", "1.040x time", 3),
            (figures(10, 16, {"at_least": 1.5}), "met", "1.600x speed", 0),
            (figures(16, 10, {"at_least": 1.5}), "MISSED", "0.625x speed", 3),
            (figures(16, 10, None), "measured", "0.625x speed", 0),
            ({"name": "it", "ours": {"median": 7}}, "measured", "7.00 us", 0),
            ({"name": "it", "value": 2, "unit": "GB/s"}, "measured", "2.00 GB/s", 0),
            ({**figures(100, 50, None), "rate": rate}, "measured", "10.00/20.00 GB/s, 0.500x", 0),
        ]
        for row, status, words, exit_status in cases:
            result = results.from_figures(row, on_hardware=True)
            self.assertEqual((result.status, results.exit_status([result])), (status, exit_status))
            self.assertIn(words, results.rows([result])[0])

    def test_the_test_driver_keeps_no_figure(self) -> None:
        result = results.from_figures(figures(1, 2, {"at_least": 1.5}), on_hardware=False)
        self.assertEqual(result, Result("it / peer", "ran", "no hardware figure"))

    def test_the_budgets_fit_in_eight_minutes(self) -> None:
        self.assertLess(sum(part.seconds for part in main.PARTS), 470)


class WithFolders(unittest.TestCase):
    def folder(self) -> Path:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def harness(self, seconds: float) -> Harness:
        card = Card("none", "", "", "", is_exclusive=False)
        return Harness(self.folder(), self.folder(), card, True, {}, time.monotonic() + seconds)


class Jobs(WithFolders):
    def test_one_failure_fails_its_group(self) -> None:
        harness, good = self.harness(60), Job("good", ["echo", "ok"], must_say="ok")
        for bad in [Job("status", ["false"]), Job("silence", ["true"], must_say="ok")]:
            group, detail = harness.run_as_one("all", [good, bad])
            self.assertEqual((group.status, group.summary), ("FAILED", "1 of 2 runs passed"))
            self.assertEqual((detail.name, results.exit_status([group])), (bad.name, 1))

    def test_stopping_ends_what_runs_and_starts_no_more(self) -> None:
        harness = self.harness(600)
        threading.Timer(1, harness.stop).start()
        ended = harness.run_all([Job(f"sleep {n}", ["sleep", "30"]) for n in range(9)])
        self.assertEqual({result.status for result in ended}, {"UNFINISHED"})

    def test_a_hang_is_stopped_and_keeps_its_figures(self) -> None:
        harness = self.harness(2)
        hung = harness.run(Job("hangs", ["sh", "-c", "echo '{\"value\": 1}'; sleep 600"]))
        self.assertEqual((hung.result.status, hung.rows()), ("UNFINISHED", [{"value": 1}]))
        late = harness.run(Job("late", ["true"])).result
        self.assertEqual((late.status, results.exit_status([late])), ("UNFINISHED", 1))


class WholeRuns(WithFolders):
    def test_an_interrupted_run_leaves_two_files_with_all_that_it_found(self) -> None:
        out, printed = self.folder(), io.StringIO()

        def first(harness: Harness) -> list[Result]:
            # What a kill would leave at this point.
            self.assertEqual(sorted(os.listdir(out)), ["logs.tar.gz", "results.json"])
            return [harness.run(Job("flood", ["seq", "200000"])).result]

        def second(harness: Harness) -> list[Result]:
            self.assertIn("passed   flood", printed.getvalue())
            threading.Timer(0.2, harness.stop).start()
            return [harness.run(Job("hangs", ["sleep", "600"])).result]

        runs = {"first": first, "second": second, "third": first}
        parts = [main.Part(name, 600, "a part", run) for name, run in runs.items()]
        with contextlib.redirect_stdout(printed):
            self.assertEqual(main.run_parts(self.harness(0), parts, out, "abc"), 1)
        ending = "1 passed, 1 UNFINISHED\nUNFINISHED in: second\nnot run: third\n"
        self.assertIn(ending, printed.getvalue())
        self.assertEqual(sorted(os.listdir(out)), ["logs.tar.gz", "results.json"])
        report = json.loads((out / "results.json").read_text())
        self.assertEqual(
            (list(report["parts"]), report["not_run"]), (["first", "second"], ["third"])
        )
        with tarfile.open(out / "logs.tar.gz") as archive:
            self.assertLess(
                archive.getmember("logs/flood.out").size, record.MOST_BYTES_OF_A_LOG + 50
            )
            self.assertIn("logs/flood.err", archive.getnames())


class Sanitizer(WithFolders):
    def statuses(self, script: str) -> set[str]:
        """Runs the part with `script` in place of compute-sanitizer, on a suite of one case."""
        harness = self.harness(60)
        tools = harness.kit / "bin"
        tools.mkdir()
        for name, body in {"compute-sanitizer": script, "conformance": "echo gpu::a: test"}.items():
            (tools / name).write_text(f"#!/bin/sh\n{body}\n")
            (tools / name).chmod(0o755)
        with mock.patch.dict(os.environ, PATH=str(tools)):
            return {result.status for result in correctness.sanitizer(harness)}

    def test_a_refused_device_is_absent_and_a_finding_fails(self) -> None:
        refusal = "echo '========= Error: Device not supported. Please refer to'; exit 9"
        self.assertEqual(self.statuses(refusal), {"absent"})
        self.assertEqual(self.statuses("echo '========= Invalid write'; exit 9"), {"FAILED"})
        self.assertEqual(self.statuses("echo 'test result: ok. 1 passed'"), {"passed"})


class Readme(WithFolders):
    def outputs(self, last_label: int, last_blue_levels: float) -> Path:
        """Two iterations with a picture of one pixel, as `run --out` writes them."""
        folder = self.folder()
        for iteration, (label, blue) in enumerate([(0, 0), (last_label, last_blue_levels)]):
            pixel = array.array("f", [1, 2, blue / 255 / 0.225])
            for name, dtype, shape, data in [
                ("labels", "<i8", (1,), array.array("q", [label]).tobytes()),
                ("batch", "<f4", (1, 3, 1, 1), pixel.tobytes()),
            ]:
                header = repr({"descr": dtype, "fortran_order": False, "shape": shape}).encode()
                start = b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little")
                (folder / f"{name}.{iteration:06}.npy").write_bytes(start + header + data)
        return folder

    def test_the_gpu_may_be_one_level_from_the_cpu(self) -> None:
        cpu = self.outputs(0, 0)
        self.assertEqual(readme.compare(self.outputs(0, 1), cpu, 2).status, "passed")
        for label, levels in [(0, 1.1), (0, -1.1), (0, math.nan), (1, 0)]:
            self.assertEqual(readme.compare(self.outputs(label, levels), cpu, 2).status, "FAILED")

    def test_a_run_that_replays_nothing_fails(self) -> None:
        summary = "ran 12 iterations on cuda:0 in 1.000 s: 48 pictures, 48 a second"
        self.assertEqual(readme.judge_replay(summary).status, "FAILED")
        self.assertEqual(readme.judge_replay(f"{summary}; replayed 6 CUDA graphs").status, "passed")

    def test_the_command_is_the_first_in_the_readme(self) -> None:
        first = (main.ROOT / "README.md").read_text().partition("```sh\n")[2].splitlines()[0]
        self.assertIn(" ".join(readme.ARGUMENTS), first)

"""Batches on several processes, and on a Dask cluster on loopback."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import pandas as pd
import psutil
import pytest
from PIL import Image

from dpg_tf import DpgError, InputError, Stream, predict, predict_to_files
from dpg_tf.errors import WorkerLostError
from dpg_tf.inference import pool, processes, worker
from dpg_tf.inference.scheduling import TaskQueue
from dpg_tf.inference.sources import Source
from dpg_tf.inference.tasks import Task
from tests.clips import FPS, person, scene, truncate, write_video
from tests.inference.test_batch import files
from tests.inference.test_safety import contents

pytestmark = pytest.mark.usefixtures("real_visibility")

ROOT = str(Path(__file__).parents[2])
WORK_HERE = TaskQueue.work_here


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(FileNotFoundError, psutil.NoSuchProcess):  # drafts and processes come and go
            if found := condition():
                return found
        assert time.monotonic() < deadline
        time.sleep(0.01)


def writer_among(candidates):
    """The process that has a table's draft open."""
    started = [p for p in candidates if p.cmdline() != p.parent().cmdline()]  # not just forked
    return next((p for p in started if any(".partial" in f.path for f in p.open_files())), None)


def has_ended(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


@pytest.fixture
def mixed(study, monkeypatch):
    """The study, by a relative path, with photos, a broken and a cut video, and two people."""
    for number in range(12):
        Image.fromarray(person(number)[0]).save(study / f"{number}.jpg")
    (study / "broken.mp4").write_text("broken")
    truncate(write_video(study / "cut.mkv", person(0)[:20]))
    write_video(study / "two.mp4", [scene((person(0)[0], 0, 0), (person(5)[0], 300, 0))] * 2)
    monkeypatch.chdir(study.parent)
    return Path("study")


@pytest.fixture
def only_workers(monkeypatch):
    """This process takes no input, however soon it would have done them all."""
    monkeypatch.setattr(pool, "WORTH_SECONDS", 0)
    monkeypatch.setattr(TaskQueue, "work_here", lambda *_: None)


@pytest.fixture(scope="module")
def long_videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    short = write_video(tmp_path_factory.mktemp("short") / "a.mp4", person(0))
    with av.open(folder / "a.mp4", "w") as video, av.open(short) as source:
        stream = video.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        for number, packet in enumerate(packets * 500):
            copy = av.Packet(bytes(packet))
            copy.stream, copy.time_base, copy.pts = stream, Fraction(1, FPS), number
            copy.dts, copy.is_keyframe = number, packet.is_keyframe
            video.mux(copy)
    os.link(folder / "a.mp4", folder / "b.mp4")
    return folder


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("elsewhere"))
        started = distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        )
    with started:
        yield started


def workers_of(cluster):
    return [psutil.Process(nanny.pid) for nanny in cluster.workers.values() if nanny.pid]


def same_as_one_process(model, mixed, caplog, name, **spread):
    def run(folder, **options):
        caplog.clear()
        options |= {"events": True, "neutral": "study/0.jpg"}
        account = predict_to_files(mixed, Path(folder, name), model, **options)
        ours = [r for r in caplog.records if r.name.startswith("dpg_tf")]
        lines = [r.getMessage() for r in ours if r.module != "progress"]  # which goes by the clock
        return account, sorted(line.replace(f"{Path.cwd()}{os.sep}", "") for line in lines)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TaskQueue, "work_here", WORK_HERE)
        expected, said = run("one", jobs=1)
    account, heard = run("many", **spread)
    assert list(account.inputs.items()) == list(expected.inputs.items())
    assert len(account.failed) == len(account.incomplete) == 1
    assert heard == said and any("is not calibrated" in line for line in said)
    assert contents(Path("many")) == contents(Path("one"))


@pytest.mark.parametrize(("name", "jobs"), [("out", 2), ("all.csv", 3)])
def test_workers_write_the_same_files_and_account(model, mixed, caplog, only_workers, name, jobs):
    same_as_one_process(model, mixed, caplog, name, jobs=jobs)
    assert not any("LokyProcess" in " ".join(p.cmdline()) for p in psutil.Process().children())


@pytest.mark.parametrize("name", ["out", "all.csv"])
def test_a_cluster_writes_the_same_files_and_resumes(model, mixed, caplog, cluster, name):
    address = cluster.scheduler_address
    same_as_one_process(model, mixed, caplog, name, scheduler=address)
    options = {"scheduler": address, "events": True, "neutral": "study/0.jpg"}
    account = predict_to_files(mixed, Path("one", name), model, **options)
    assert account.skipped == len(account.inputs) - 2


def test_a_cluster_returns_the_same_table(model, mixed, cluster):
    table, expected = (
        predict(mixed, model, scheduler=s) for s in (cluster.scheduler_address, None)
    )
    pd.testing.assert_frame_equal(table, expected)
    assert table.attrs == expected.attrs


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_worker_that_is_killed_halfway_loses_nothing(model, tmp_path, request, on_cluster):
    videos = [write_video(tmp_path / f"{n}.mp4", person(n) * 2) for n in range(2)]
    if on_cluster:
        cluster = request.getfixturevalue("cluster")
        spread, candidates = {"scheduler": cluster.scheduler_address}, lambda: workers_of(cluster)
    else:
        request.getfixturevalue("only_workers")
        spread, candidates = {"jobs": 2}, psutil.Process().children
    with ThreadPoolExecutor() as background:
        run = background.submit(predict_to_files, videos, tmp_path / "out", model, **spread)
        until(lambda: writer_among(candidates())).kill()
        account = run.result()
    assert [record.frames for record in account.inputs.values()] == [120, 120]
    assert len(list((tmp_path / "out").iterdir())) == 4
    assert [len(pd.read_csv(tmp_path / f"out/{n}.csv")) for n in range(2)] == [120, 120]


@pytest.mark.parametrize("how", ["Ctrl-C", "terminate", "kill"])
def test_a_stopped_run_leaves_no_process_and_no_table(model, long_videos, tmp_path, how):
    """A script with no `__main__` guard, which the workers must not run again."""
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, dpg_tf.cli, dpg_tf.inference.pool\n"
        "dpg_tf.inference.pool.WORTH_SECONDS = 0\n"
        "print('started', flush=True)\n"
        "sys.exit(dpg_tf.cli.main(sys.argv[1:]))\n"
    )
    args = ["predict", long_videos, "-o", tmp_path / "out", "--model", model, "--jobs", "2"]
    with subprocess.Popen(
        [sys.executable, script, *args],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        env=os.environ | {"PYTHONPATH": ROOT},
        text=True,
    ) as job:
        until(lambda: writer_among(psutil.Process(job.pid).children()))
        children = psutil.Process(job.pid).children()
        os.killpg(job.pid, signal.SIGINT) if how == "Ctrl-C" else getattr(job, how)()
        printed, said = job.communicate()
    until(lambda: all(map(has_ended, children)))
    assert printed == "started\n"
    if how == "kill":  # what is left is the parent's own
        assert sorted(Path(name).suffix for name in files(tmp_path / "out")) == [
            ".lock",
            ".partial",
        ]
    else:
        assert (job.returncode, said, files(tmp_path / "out")) == (130, "interrupted\n", [])


def test_a_killed_run_leaves_no_task_on_the_cluster(model, long_videos, tmp_path, cluster):
    args = ["predict", long_videos / "a.mp4", "-o", tmp_path / "a.csv", "--model", model]
    args += ["--scheduler", cluster.scheduler_address]
    with subprocess.Popen([sys.executable, "-m", "dpg_tf", *args], cwd=ROOT) as job:
        until(lambda: writer_among(workers_of(cluster)))
        job.kill()
    until(lambda: not files(tmp_path))


class Crashing:
    """A worker that dies of one photo."""

    def call(self, function, setup, tasks):
        if any(task.name == "7.jpg" for task in tasks):
            raise WorkerLostError
        return [task.name for task in tasks], []

    def stop(self):
        pass

    join = stop


def test_an_input_that_kills_workers_fails_alone():
    names, results = [f"{number}.jpg" for number in range(100)], []
    tasks = [Task(Source(Path(name), Path(name)), name) for name in names]
    with TaskQueue(tasks, lambda task, result: results.append((task.name, result))) as queue:
        for _ in range(3):
            queue.add_worker(Crashing(), None, None)
        assert queue.ends_within(60)
    assert sorted(name for name, _ in results) == sorted(names)
    [(name, error)] = [(name, result) for name, result in results if result != name]
    assert name == "7.jpg" and "ended a worker twice" in str(error)


def test_a_run_goes_on_if_no_worker_can_start(model, study, monkeypatch, caplog):
    def refuse(*_):
        raise AssertionError("daemonic processes are not allowed to have children")

    def after_the_try(*args):
        until(lambda: "could not start" in caplog.text)
        WORK_HERE(*args)

    monkeypatch.setattr(pool, "WORTH_SECONDS", 0)
    monkeypatch.setattr(processes.WorkerProcess, "call", refuse)
    monkeypatch.setattr(TaskQueue, "work_here", after_the_try)
    assert len(predict(study, model, jobs=2)) == 13


def test_one_job_is_one_thread(model, study, monkeypatch):
    threads, frames = set(), Source.frames

    def spy(source):
        threads.add(threading.current_thread())
        yield from frames(source)

    monkeypatch.setattr(Source, "frames", spy)
    monkeypatch.setattr(pool, "WORTH_SECONDS", 0)
    monkeypatch.setattr(pool, "usable_cores", lambda: 8)
    predict(study, model, jobs=1)
    assert threads == {threading.current_thread()}


@pytest.mark.parametrize(
    ("cores", "limit", "expected"),
    [(64, "max", 10), (4, "max", 4), (64, "2000000000", 3), (8, "1", 1)],
)
def test_the_default_fits_the_cores_and_the_memory(monkeypatch, tmp_path, cores, limit, expected):
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    memory = psutil.virtual_memory()._replace(available=55 * 10**8)
    monkeypatch.setattr(processes, "_CGROUP_LIMITS", [tmp_path / "memory.max", tmp_path / "none"])
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(processes.loky, "cpu_count", lambda: cores)
    assert processes.usable_processes() == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"release": "0.0.1"}, "this is 0.0.1"),
        ({"marker": Path("/absent/.partial-x")}, "a worker does not see this folder"),
        ({"description": {"version": "1"}}, "another version of this model"),
    ],
)
def test_a_worker_that_would_give_other_results_refuses(model, change, message):
    fields = {"options": {}, "description": Stream(model).model.describe(), "threads": False}
    with pytest.raises(DpgError, match=message):
        worker.work(worker.Setup((model, None, "auto"), **fields | change), [])


@pytest.mark.parametrize("option", [{"jobs": 0}, {"jobs": -1}, {"jobs": 1.5}, {"scheduler": ""}])
def test_bad_options_are_refused(model, clip, option):
    with pytest.raises(InputError, match=f"`{next(iter(option))}` must be"):
        predict(clip, model, **option)

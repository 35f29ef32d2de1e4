"""Real Dask schedulers and workers, all on loopback."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import time
from unittest import mock

import distributed
import psutil
import pytest
from distributed import Security

from kit import OPCLIFF, call, good_cases, opcliff, planted, read_lines, run, tensor, write_suite
from opcliff import OpcliffError
from opcliff.cluster import bridge

CHANGING = planted("host", "changing")
CASES = [*good_cases(30), *(call(op, op, tensor(3)) for op in ("sinh", "cos", "tan"))]


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextlib.contextmanager
def cluster(folder, environments, *tls):
    """A scheduler, and a worker process for each environment, named by its key."""
    file, processes = folder / "scheduler.json", {}

    def start(name, *arguments, env=None):
        common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            *common,
            "--scheduler-file",
            file,
            *tls,
        ]
        with open(folder / f"{name}.log", "w") as log:
            processes[name] = subprocess.Popen(
                command,
                cwd=folder,
                stderr=log,
                env=os.environ | {"TMPDIR": str(folder)} | (env or {}),
            )

    try:
        start("scheduler", "scheduler", "--port", "0")
        for name, env in environments.items():
            start(
                name,
                "worker",
                "--no-nanny",
                "--nthreads",
                "1",
                "--name",
                name,
                env=env | {"PLANTED_HOST": name},
            )
        wait_for(
            lambda: all(
                "Registered to" in (folder / f"{name}.log").read_text() for name in environments
            )
        )
        yield json.loads(file.read_text())["address"], processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def workers_of_results(folder):
    query = (
        "SELECT backend, json_extract(e.json, '$.worker') "
        "FROM results JOIN environments e ON environment = e.id"
    )
    return sqlite3.connect(folder / "cluster.sqlite").execute(query).fetchall()


def test_no_case_is_lost_or_doubled_when_a_worker_is_killed(tmp_path):
    local = run(tmp_path, CASES, CHANGING)
    marker = tmp_path / "marker"
    env = {"PLANTED_MARKER": str(marker)}
    with cluster(tmp_path, {"one": env, "two": env}) as (address, processes):
        flags = ["--cluster", address, "--store", "cluster.sqlite", "--results", "cluster.jsonl"]
        command = [OPCLIFF, "run", "suite.json", "--backends", planted("host", "held"), *flags]
        with subprocess.Popen(command, cwd=tmp_path) as client:
            wait_for(lambda: marker.exists() and marker.read_text())
            holder, pid = marker.read_text().split()
            processes[holder].kill()
            assert client.wait(300) == 1
    results = read_lines(tmp_path / "cluster.jsonl")
    assert sorted((r["case"], r["verdict"]) for r in results) == sorted(local.verdicts.items())
    workers = [worker for _, worker in workers_of_results(tmp_path)]
    assert len(workers) == len(CASES) and set(workers) - {holder}
    wait_for(lambda: not psutil.pid_exists(int(pid)))


def test_tasks_go_over_tls_to_the_workers_that_have_the_backend(tmp_path):
    keys = Security.temporary()
    pem = tmp_path / "all.pem"
    pem.write_text(keys.tls_client_cert + keys.tls_client_key)
    tls = ["--tls-ca-file", pem, "--tls-cert", pem]
    # Only one worker can import this backend.
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/acme_sdk.py").write_text("")
    (tmp_path / "acme.py").write_text(
        "import acme_sdk\ndef compile(program):\n    return program.module()\n"
    )
    acme, hosts = (
        "file:acme.py::compile",
        {"plain": {}, "acme": {"PYTHONPATH": str(tmp_path / "lib")}},
    )
    with cluster(tmp_path, hosts, *tls) as (address, _):
        flags = ["--cluster", address, *tls, "--store", "cluster.sqlite"]
        done = run(tmp_path, good_cases(40), f"{acme},torch_cpu_fp32", *flags)
        absent = opcliff(tmp_path, "run", "suite.json", "--backends", "file:none.py::f", *flags)
    assert address.startswith("tls://") and (done.status, len(done.results)) == (0, 80)
    assert {pair for pair in workers_of_results(tmp_path) if pair[0] == acme} == {(acme, "acme")}
    assert (
        absent.returncode == 2 and "no worker of the cluster has file:none.py::f" in absent.stderr
    )


def test_a_hunt_on_a_local_cluster_listens_on_loopback_and_brings_its_findings_home(tmp_path):
    flags = [
        "--ops",
        "aten::sin.default,aten::sinh.default",
        "--cases",
        "12",
        "--jobs",
        "2",
        "--store",
        "cluster.sqlite",
    ]
    listening = set()
    with psutil.Popen(
        [OPCLIFF, "hunt", "--backends", CHANGING, "--cluster", "local", *flags], cwd=tmp_path
    ) as client:
        while client.poll() is None:
            with contextlib.suppress(psutil.Error):
                for child in client.children(recursive=True):
                    listening |= {
                        c.laddr.ip for c in child.net_connections() if c.status == "LISTEN"
                    }
            time.sleep(1)
    assert (client.returncode, listening) == (1, {"127.0.0.1"})
    (folder,) = tmp_path.glob("findings/*")
    assert json.loads((folder / "finding.json").read_text())["ops"] == ["aten::sinh.default"]
    assert len(workers_of_results(tmp_path)) == 12
    assert (
        folder.name in opcliff(tmp_path, "report", "cluster.sqlite", "--format", "markdown").stdout
    )


def test_an_address_without_a_port_is_refused(tmp_path):
    suite = write_suite(tmp_path, good_cases(1))
    done = opcliff(tmp_path, "run", suite, "--backends", "torch_cpu_fp32", "--cluster", "localhost")
    assert done.returncode == 2 and "tls://HOST:8786" in done.stderr


@pytest.fixture
def dask_timeout(monkeypatch):
    """A stand-in for Dask's TimeoutError on Python 3.10, where it is not the built-in class."""
    monkeypatch.setattr(distributed, "TimeoutError", type("TimeoutError", (Exception,), {}))
    return distributed.TimeoutError


def test_a_timeout_waits_for_a_lost_result_unless_the_job_raised_it(dask_timeout, monkeypatch):
    # Stand-ins for Dask's client, queue and future.
    client = mock.MagicMock(status="running", **{"nthreads.return_value": {}})
    future = mock.Mock(status="finished", **{"result.side_effect": [dask_timeout, "done"]})
    monkeypatch.setattr(bridge, "_connect", lambda options: client)
    monkeypatch.setattr(bridge.dask, "config", mock.Mock())
    monkeypatch.setattr(distributed, "Queue", mock.MagicMock())
    ours = bridge.Bridge({"version": "0", "arguments": []}, lambda worker: True)
    ours._running[future] = job = bridge.Job(0, (), "", False)
    assert ours.poll() == {"parcels": [], "busy": True}
    assert ours.poll() == {"parcels": ["done"], "busy": False}

    ours._running[mock.Mock(status="error", **{"result.side_effect": dask_timeout("own")})] = job
    with pytest.raises(OpcliffError, match="a job failed on the cluster: own"):
        ours.poll()


def test_a_worker_that_the_engine_refuses_gets_no_job(monkeypatch):
    client = mock.MagicMock(status="running", **{"nthreads.return_value": {"tcp://a.invalid:1": 1}})
    monkeypatch.setattr(bridge, "_connect", lambda options: client)
    monkeypatch.setattr(bridge.dask, "config", mock.Mock())
    monkeypatch.setattr(distributed, "Queue", mock.MagicMock())
    ours = bridge.Bridge({"version": "0", "arguments": []}, lambda worker: False)
    with pytest.raises(OpcliffError, match="--no-tls"):
        ours.survey("torch_cpu_fp32")
    client.submit.assert_not_called()


def test_a_timeout_while_connecting_names_the_scheduler(dask_timeout, monkeypatch):
    monkeypatch.setattr(distributed, "Client", mock.Mock(side_effect=dask_timeout))
    options = dict.fromkeys(("ca_file", "certificate", "key"))
    with pytest.raises(OpcliffError, match="cannot reach a Dask scheduler"):
        bridge._connect(options | {"address": "tcp://127.0.0.1:1"})

"""Sessions share one device, and a forked child never hangs. Each test is a process of its own."""

import os
import re
import signal
import subprocess
import sys
import textwrap

import pytest

import modelc
from harness import parse
from rough_device import on_rough_device

PRELUDE = """
import gc, multiprocessing, os, sys, threading
import modelc, numpy

bundle = modelc.load("model.mcb")

def square(session, x):
    return session.run({"x": [x]})["y"].item()

def attempt(action):
    try:
        return action()
    except modelc.Error as error:
        return error

def in_child(action):
    if (child := os.fork()) == 0:
        print(attempt(action))
        sys.exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
"""


@pytest.fixture(scope="module")
def run_script(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    model = parse("(float[1] x) => (y) { y = Mul(x, x) }")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    modelc.compile(model).save(folder / "model.mcb")

    def run(script, **variables):
        call = [sys.executable, "-u", "-c", PRELUDE + textwrap.dedent(script)]
        env = {**os.environ, "MODELC_BUNDLE_CACHE": str(folder), **variables}
        with subprocess.Popen(
            call, env=env, cwd=folder, stdout=subprocess.PIPE, text=True, start_new_session=True
        ) as process:
            try:
                output, _ = process.communicate(timeout=120)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        assert process.returncode == 0, output
        return output

    return run


def assert_worked_or_refused(output, expected):
    """Only some drivers can start again in a child."""
    assert output == expected or "driver that cannot start again" in output


def test_threads_share_one_device_until_it_is_lost(run_script):
    script = """
        c, opened = modelc._native.library(), []
        create_device, create_model = c.modelc_device_create, c.modelc_model_create
        c.modelc_device_create = lambda *arguments: opened.append(1) or create_device(*arguments)
        threads = [threading.Thread(target=modelc.Session, args=[bundle]) for _ in range(8)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        gc.collect()
        print(square(modelc.Session(bundle), 2), len(opened))

        failures = [9]  # MODELC_DEVICE_LOST
        c.modelc_model_create = lambda *given: failures.pop() if failures else create_model(*given)
        print(square(modelc.Session(bundle), 3), len(opened))
    """
    assert run_script(script) == "4.0 1\n9.0 2\n"


def test_the_driver_stays_loaded_between_sessions(run_script):
    """SwiftShader leaks a file and a thread key each time that it is loaded."""
    script = """
        modelc.Session(bundle)
        modelc._devices._devices.clear()
        gc.collect()
        print(open("/proc/self/maps").read())
    """
    assert re.search(r"libvulkan_\w+|swiftshader|nvidia", run_script(script))


def test_a_child_cannot_use_an_inherited_session(run_script):
    script = """
        session = modelc.Session(bundle)
        square(session, 2)
        in_child(lambda: "idle")
        with session._lock():
            in_child(lambda: square(session, 3))
        print(square(session, 4))
    """
    assert re.fullmatch(r"(?s)idle\n.*was forked from.*\n16.0\n", run_script(script))


def test_a_child_makes_its_own_session(run_script):
    script = """
        session = modelc.Session(bundle)
        square(session, 2)
        in_child(lambda: square(modelc.Session(bundle), 3))
    """
    assert_worked_or_refused(run_script(script), "9.0\n")
    refused = run_script(script, **on_rough_device("nvidia"))
    assert "cannot use Vulkan in this forked process" in refused
    assert "'spawn'" in refused


def test_workers_go_on_with_an_inference_session(run_script):
    script = """
        session = modelc.InferenceSession("model.onnx")
        def work(x):
            return attempt(lambda: session.run(None, {"x": [x]})[0].item())
        work(1)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(work, range(4)), work(5))
    """
    assert_worked_or_refused(run_script(script), "[0.0, 1.0, 4.0, 9.0] 25.0\n")


def test_a_fork_while_another_thread_loads_and_runs(run_script):
    script = """
        done = threading.Event()
        def work():
            while not done.is_set():
                square(modelc.Session(bundle), 2)
        worker = threading.Thread(target=work)
        worker.start()
        for _ in range(6):
            in_child(lambda: square(modelc.Session(bundle), 3))
        done.set()
    """
    assert len(re.findall(r"(?m)^9.0$|^cannot use Vulkan in this", run_script(script))) == 6

"""The C and C++ samples, against ONNX Runtime."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

import drawing
import modelc
from dev.paths import ROOT, build_dir
from harness import RUN_ALL, assert_close, command, pretrained, reference_session
from validation import SETTINGS, assert_clean

FACE_FLAGS = ["--image", "input=rgba8,mean=127,scale=1/128"]
DENOISER_FLAGS = [
    *("--state", "history=next_history"),
    *("--image", "colour=rgba8,resize=none,scale=1/255"),
    *("--image", "motion=rg16f,resize=none"),
    *("--image", "clean=rgba8,scale=1/255"),
]
VOICE_FLAGS = ["--state", "state=stateN", "--shape", "input=1x576", "--shape", "state=2x1x128"]


def sample(name, *arguments, status=0, env=None, data=b""):
    done = subprocess.run(
        [build_dir() / "bin" / f"modelc-sample-{name}", *map(str, arguments)],
        input=data,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=600,
    )
    assert done.returncode == status, done.stdout.decode()
    return done.stdout.decode()


def compile_file(model, bundle, *flags):
    result = command("compile", model, "-o", bundle, *flags)
    assert result.returncode == 0, result.stderr


def test_classify(tmp_path):
    model, bundle, file = ROOT / "samples/digits/digits.onnx", tmp_path / "m.mcb", tmp_path / "p"
    modelc.compile(model).save(bundle)
    pictures, labels = drawing.draw(1, np.random.default_rng(1))
    grey = np.round(pictures[0, 0] * 255).astype(np.uint8)
    feed = {"pictures": grey[None, None] / np.float32(255)}
    expected = reference_session(model).run(None, feed)[0][0]
    larger = grey.repeat(3, axis=0).repeat(2 * 3, axis=1)
    for contents in (
        b"P5 16 16 255\n" + grey.tobytes(),
        b"P6\n# a\n32 48\n255\n" + larger.tobytes(),
    ):
        file.write_bytes(contents)
        rows = [line.split(": ") for line in sample("classify", bundle, file).splitlines()]
        classes = [int(index) for index, _ in rows]
        assert classes == list(np.argsort(-expected)[:5])
        assert classes[0] == labels[0]
        assert_close(np.float32([score for _, score in rows]), expected[classes])

    for damaged in (contents[:-1], b"P5 -1 16 255\n", b"P5 # ", b""):
        file.write_bytes(damaged)
        assert "not a whole binary PGM" in sample("classify", bundle, file, status=1)


def vowels(seconds):
    """A buzz through moving resonances, which the model takes for speech."""
    time = np.arange(int(16000 * seconds)) / 16000
    pitch = 120 + 25 * np.sin(2 * np.pi * 1.3 * time)
    phase = 2 * np.pi * np.cumsum(pitch) / 16000
    formants = [550 + 220 * np.sin(19 * time), 1500 + 500 * np.sin(13 * time), 2600]
    sound = sum(
        np.sin(k * phase) / k * sum(1 / (1 + ((k * pitch - f) / 90) ** 2) for f in formants)
        for k in range(1, 32)
    )
    return sound * np.abs(np.sin(2 * np.pi * 2 * time))


def test_voice(tmp_path):
    model, bundle = pretrained("onnx/silero_vad.onnx"), tmp_path / "vad.mcb"
    np.save(tmp_path / "rate.npy", np.int64(16000))
    compile_file(model, bundle, *VOICE_FLAGS, "--const", f"sr={tmp_path / 'rate.npy'}")
    silence = np.zeros(8192)
    samples = (np.concatenate([silence, vowels(1.024), silence, silence]) * 20000).astype("<i2")

    reference, expected = reference_session(model), []
    state, padded = np.zeros((2, 1, 128), np.float32), np.pad(samples / np.float32(32768), (64, 0))
    for start in range(0, len(samples), 512):
        feed = {"input": padded[None, start : start + 576], "sr": np.array(16000), "state": state}
        probability, state = reference.run(None, feed)
        expected.append(probability.item())
    actual = sample("voice", bundle, "--probabilities", data=samples.tobytes())
    assert_close(np.float32(actual.split()), expected)

    events = sample("voice", bundle, data=samples.tobytes()).splitlines()
    assert events[0] == f"{np.argmax(np.array(expected) > 0.5) * 0.032:.3f} s: speech starts"
    assert events[-1].endswith("speech ends")


def read_picture(path):
    return np.frombuffer(path.read_bytes()[-480 * 640 * 3 :], np.uint8).reshape(480, 640, 3)


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    path = tmp_path_factory.mktemp("detector") / "faces.onnx"
    script = ROOT / "samples/render/append_nms.py"
    subprocess.run(
        [sys.executable, script, pretrained("onnx/ultraface_rfb.onnx"), path], check=True
    )
    return path


@pytest.mark.parametrize("staging", [False, True], ids=["mapped", "staged"])
def test_render(detector, target, staging, tmp_path):
    """The sample itself fails if the model needs a read-back."""
    if not RUN_ALL and staging != (target == "portable"):
        pytest.skip("only with MODELC_TEST_ALL=1")
    bundle, frames = detector.with_name(f"{target}.mcb"), 8
    if not bundle.exists():
        compile_file(detector, bundle, *FACE_FLAGS, "--target", target)
    env = {**SETTINGS, "MODELC_FORCE_STAGING": str(int(staging))}
    output = sample("render", bundle, "--frames", frames, "--save", tmp_path, env=env)
    assert_clean(output)

    reference, counts = reference_session(detector), []
    for frame in range(frames):
        scene = read_picture(tmp_path / f"frame-{frame}-scene.ppm")
        halved = scene.reshape(240, 2, 320, 2, 3).mean(axis=(1, 3), dtype=np.float32)
        (faces,) = reference.run(None, {"input": ((halved - 127) / 128).transpose(2, 0, 1)[None]})
        counts.append(len(faces))
        # Scores that are nearly equal may come in either order.
        found = np.loadtxt(tmp_path / f"frame-{frame}.txt", np.float32, ndmin=2)
        assert_close(found[found[:, 0].argsort()], faces[faces[:, 0].argsort()])

        drawn = (read_picture(tmp_path / f"frame-{frame}.ppm") != scene).any(axis=2)
        for left, top, right, bottom in (faces * (640, 480, 640, 480)).astype(int).clip(1):
            for edge in (left, right):
                assert drawn[(top + min(bottom, 479)) // 2, edge - 1 : edge + 2].any()
            drawn[top - 1 : bottom + 2, left - 1 : right + 2] = False
        assert not drawn.any()
    assert [int(count) for count in re.findall(r"frame \d+: (\d+) faces", output)] == counts
    assert set(counts) == {2, 3}


def test_render_with_a_temporal_denoiser(target, tmp_path):
    model, bundle, frames = tmp_path / "denoiser.onnx", tmp_path / "denoiser.mcb", 8
    subprocess.run([sys.executable, ROOT / "samples/render/denoiser.py", model], check=True)
    compile_file(model, bundle, *DENOISER_FLAGS, "--target", target)
    assert_clean(sample("render", bundle, "--frames", frames, "--save", tmp_path, env=SETTINGS))

    reference, history = reference_session(model), np.zeros((1, 3, 480, 640), np.float32)
    for frame in range(frames):
        noisy = read_picture(tmp_path / f"frame-{frame}-scene.ppm")
        motion = np.fromfile(tmp_path / f"frame-{frame}-motion.f16", np.float16)
        assert abs(motion).max() > 10
        feed = {"colour": noisy / 255, "motion": motion.reshape(480, 640, 2)}
        feed = {name: x.transpose(2, 0, 1)[None].astype(np.float32) for name, x in feed.items()}
        expected, history = reference.run(None, {**feed, "history": history})
        clean = read_picture(tmp_path / f"frame-{frame}.ppm")
        assert abs(clean - (expected[0].transpose(1, 2, 0) * 255).clip(0, 255)).max() < 0.6
    background = np.s_[:40, :200, 0]
    assert clean[background].std() < noisy[background].std() / 2

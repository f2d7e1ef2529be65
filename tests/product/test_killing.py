"""Commands that are killed before each change that they make to the disk."""

import itertools
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import soundfile

import kws_tiny
from kws_tiny.graph import examples, write_graph
from kws_tiny.runs.folder import open_run
from kws_tiny.synthesis.espeak import espeak
from tests.corpora import write_wav
from tests.runs import lively_audio
from tests.sounds.made_up import write_sounds

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="it needs fork")]


def is_killed(command, folder, moment):
    """Run `command` in a process that dies at that one of its changes below `folder`."""

    def run():
        changes = itertools.count()

        def audit(event, arguments):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            is_change = writes or event in ("os.rename", "os.remove")
            if is_change and str(folder) in str(arguments[0]) and next(changes) == moment:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(audit)
        command()

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


def state(folder):
    table = folder / "phrases.bin"
    return open_run(folder).manifest, table.read_bytes() if table.exists() else None


@pytest.mark.parametrize("name", ["define", "dialog", "import_model"])
def test_a_killed_command_leaves_the_old_run_or_the_new(name, tmp_path, monkeypatch):
    old, out, model = tmp_path / "old", tmp_path / "out", tmp_path / "model.tflite"
    model.write_bytes(write_graph(examples.residual_1d(21, 16, (3, 4), classes=3)))
    command = {
        "define": partial(kws_tiny.define, ["open the window"]),
        "dialog": partial(kws_tiny.dialog, "marvin", "phonemes"),
        "import_model": partial(
            kws_tiny.import_model, model, frontend="log-mel", labels=["silence", "yes", "no"]
        ),
    }[name]
    if name == "define":
        kws_tiny.define(["make some coffee"], out=old)
    else:
        kws_tiny.configure("marvin", out=old)
    command(out=tmp_path / "new")
    if name == "define":  # Its thresholds take seconds, and are found before anything is written.
        found = open_run(tmp_path / "new").decoders[0]
        monkeypatch.setattr("kws_tiny.phrases.defining.stored_negatives", lambda _: [])
        monkeypatch.setattr("kws_tiny.phrases.thresholds.measured", lambda *_: found)
    whole, seen = dict(enumerate(map(state, (old, tmp_path / "new")))), set()
    replace_the_run = partial(command, out=out, overwrite=True)
    shutil.copytree(old, out)
    for moment in itertools.count():
        # What earlier kills left behind stays in the folder.
        shutil.copytree(old, out, dirs_exist_ok=True)
        if not is_killed(replace_the_run, out, moment):
            break
        manifest, table = state(out)
        (which,) = (index for index, each in whole.items() if each[0] == manifest)
        assert table in (None, whole[which][1])
        seen.add(which)
    assert seen == {0, 1}
    assert state(out) == whole[1]
    assert not list(out.glob(".partial-*"))


def test_a_killed_search_leaves_no_broken_clip_and_no_broken_cache(tmp_path, monkeypatch):
    said = np.pad(espeak("please open the window") // 2, 16000)
    recording = write_wav(tmp_path / "talk.wav", np.tile(said, 2))
    work = tmp_path / "work"
    search = partial(kws_tiny.search, "open the window", [recording], top=2, save=work / "clips")
    expected = search().hits
    lengths = {soundfile.info(each.clip).frames for each in expected}
    # The model's outputs go to the cache. The compiled C stays in the usual one.
    monkeypatch.setattr("kws_tiny.phrases.logits.cache_path", work.joinpath)
    for moment in itertools.count():
        shutil.rmtree(work)
        if not is_killed(search, work, moment):
            break
        assert {soundfile.info(each).frames for each in work.glob("clips/[!.]*")} <= lengths
        assert search().hits == expected
    assert moment > 6


def test_a_killed_diarization_leaves_only_whole_files(tmp_path):
    recording = write_wav(tmp_path / "talk.wav", np.tile(espeak("please open the window") // 2, 4))
    out = tmp_path / "out"
    diarize = partial(kws_tiny.diarize, recording, rttm=out / "a.rttm", labels=out / "a.txt")
    assert diarize().turns
    whole = {path: path.read_bytes() for path in out.iterdir()}
    for moment in itertools.count():
        shutil.rmtree(out, ignore_errors=True)
        if not is_killed(diarize, out, moment):
            break
        assert all(path.read_bytes() == whole[path] for path in out.glob("[!.]*"))
    assert moment >= 4


KILLED_AT_A_RENAME = """
import itertools, os, sys
from kws_tiny.cli.main import main
renames, folder, moment = itertools.count(), sys.argv[-1], int(sys.argv.pop(1))
def audit(event, arguments):
    if event == "os.rename" and folder in str(arguments[1]) and next(renames) == moment:
        os.kill(os.getpid(), 9)
sys.addaudithook(audit)
main()
"""


@pytest.mark.parametrize(
    "command",
    [
        "train-sounds --data clips --negatives room.wav --epochs 2",
        "train-liveness --live clips/hum --replayed clips/rattle --epochs 1",
    ],
)
def test_killed_training_keeps_the_old_run_and_then_finishes(command, tmp_path):
    """TensorFlow does not survive a fork, so each try is a program of its own."""
    write_sounds(tmp_path / "clips", 20, kinds=("hum", "rattle"))
    write_wav(tmp_path / "room.wav", lively_audio(30) // 8)
    kws_tiny.configure("marvin", out=(out := tmp_path / "run"))
    old = state(out)
    for moment, status in ((1, -signal.SIGKILL), (-1, 0)):
        assert state(out) == old
        words = [str(moment), *command.split(), "--overwrite", "--out", out]
        program = [sys.executable, "-c", KILLED_AT_A_RENAME, *words]
        assert subprocess.run(program, cwd=tmp_path).returncode == status
    assert state(out) != old
    assert not [*out.glob(".partial-*"), *out.glob("checkpoint*")]

"""Time each command with an empty cache and a full one, on a small input and on ten times that.

    python -m tools.time_commands DATA [COMMAND...]

DATA holds speech_commands and librispeech. Each time is wall seconds, with processor seconds in
brackets.
"""

import itertools
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from kws_tiny.audio.files import find_audio, read_audio, wav_bytes
from kws_tiny.datasets.corpus import STANDARD_KEYWORDS, read_corpus
from kws_tiny.frontends.log_mel import SAMPLE_RATE_HZ
from kws_tiny.runs.folder import open_run

_SMALL_CLIPS, _SMALL_SPEECH_S, _SMALL_PHRASES = 2000, 180, 20
_SIZES = (1, 10)
# {n} is the size. Later lines use what earlier ones made.
_COMMANDS = (
    "train --data clips{n} --epochs 1 --out run{n} --overwrite",
    "quantize run{n}",
    "train-speaker --data clips{n} --epochs 1 --out voice{n} --overwrite",
    "train-sounds --data clips{n} --sounds yes,no --negatives speech1.wav --epochs 1"
    " --out sounds{n} --overwrite",
    "train-liveness --live clips{n}/yes --replayed clips{n}/no --epochs 1 --out live{n}"
    " --overwrite",
    "diarize speech{n}.wav",
    "stream sounds --negatives speech{n}.wav",
    "evaluate commands --data clips{n}",
    "compare commands --data clips{n}",
    "stream marvin --positives clips{n} --negatives speech{n}.wav --html report.html",
    "cascade marvin marvin-check --positives clips{n} --negatives speech{n}.wav --max-extra 1"
    " --out chain{n} --overwrite",
    "trials speaker --data clips{n} --split all",
    "detect marvin speech{n}.wav",
    "detect marvin speech{n}.wav --board qemu-m4",
    "listen marvin - < speech{n}.wav",
    "profile marvin --audio speech{n}.wav",
    "record --background {n} --recording speech{n}.wav --out room",
    "doctor --recording speech{n}.wav",
    "define --list phrases{n}.txt --out typed{n} --overwrite",
    "dialog marvin phonemes --negatives speech{n}.wav --out dialog --overwrite",
    "search 'the other day' speech{n}.wav --save found",
    "import model{n}.cc --frontend log-mel,hop_samples=320 --labels silence,unknown,marvin"
    " --out imported --overwrite",
    "data clips{n}",
    "info marvin",
    "profile marvin",
    "budget marvin",
    "budget marvin --board esp32-c3",
    "budget stream-m",
    "flash marvin",
    "export marvin --out library --force",
    "export marvin --format web --out page.html --force",
    "export marvin --format pico --out pico --force",
    "export alexa-esphome --format esphome --out esphome --force",
    "configure marvin",
    "join marvin alexa --out both",
    "enroll speaker takes/0.wav takes/1.wav takes/2.wav --name a --profiles a.json --overwrite",
    "verify speaker takes/0.wav --profiles a.json",
    "say fridgemaster --voices en_US-ljspeech-medium",
    "demo",
)


@dataclass(frozen=True)
class Timing:
    wall_s: float
    processor_s: float
    peak_mb: float
    first_output_s: float


def _prepare(data: Path, folder: Path, with_clips: bool) -> None:
    clips = read_corpus(data / "speech_commands").clips if with_clips else []
    marvin = open_run("marvin")
    model = marvin.int8_model(marvin.model)
    speech = np.concatenate([read_audio(p) for p in find_audio([data / "librispeech"])[:5000:10]])
    words = (*STANDARD_KEYWORDS, "marvin", "zero")
    by_speaker = sorted((clip for clip in clips if clip.word in words), key=lambda c: c.speaker)
    for size in _SIZES:
        samples = speech[: size * _SMALL_SPEECH_S * SAMPLE_RATE_HZ]
        (folder / f"speech{size}.wav").write_bytes(wav_bytes(samples))
        phrases = f"(set the timer to | turn it up by) 1..{size * _SMALL_PHRASES // 2}"
        (folder / f"phrases{size}.txt").write_text(phrases)
        # Bytes after a model's end are ignored, so this times the reading of a longer array.
        (folder / f"model{size}.cc").write_text(",".join(map(hex, model.ljust(size * len(model)))))
        (folder / f"clips{size}").mkdir()
        for clip in by_speaker[: size * _SMALL_CLIPS]:
            (folder / f"clips{size}" / clip.word).mkdir(parents=True, exist_ok=True)
            shutil.copy(clip.path, folder / f"clips{size}" / clip.word)
        (folder / f"clips{size}" / "testing_list.txt").write_text(
            "\n".join(f"{c.word}/{c.path.name}" for c in by_speaker[: size * _SMALL_CLIPS // 10])
        )
    takes = sorted((data / "speech_commands" / "yes").glob("0132a06d_*"))
    (folder / "takes").mkdir()
    for number, take in enumerate(takes):
        shutil.copy(take, folder / "takes" / f"{number}.wav")


def _time(command: str, folder: Path) -> Timing:
    arguments, _, piped = command.partition(" < ")
    shutil.rmtree(folder / "both", ignore_errors=True)
    caches = {"KWS_CACHE": str(folder / "cache"), "ZIG_GLOBAL_CACHE_DIR": str(folder / "cache/zig")}
    start_s = time.monotonic()
    with (folder / (piped or os.devnull)).open("rb") as stdin:
        process = subprocess.Popen(
            [sys.executable, "-m", "kws_tiny", *shlex.split(arguments)],
            cwd=folder,
            env=os.environ | caches,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    assert process.stdout
    output, first_output_s = process.stdout.read(1), time.monotonic() - start_s
    output += process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        print(f"{command} failed: {output.decode()[-300:]}", file=sys.stderr)
    processor_s = usage.ru_utime + usage.ru_stime
    return Timing(time.monotonic() - start_s, processor_s, usage.ru_maxrss / 1024, first_output_s)


def main(data: Path, names: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    commands = [each for each in _COMMANDS if not names or each.split()[0] in names]
    print("| command | cold | warm | ten times, cold | warm | peak memory | longest silent start |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child's peak memory starts from its parent's, so this process has to stay small.
        with ProcessPoolExecutor(1) as worker:
            worker.submit(_prepare, data, folder, "clips{n}" in " ".join(commands)).result()
        for command in commands:
            timings = []
            for size, cold in itertools.product(_SIZES[: 1 + ("{n}" in command)], (True, False)):
                if cold:
                    shutil.rmtree(folder / "cache", ignore_errors=True)
                timings.append(_time(command.format(n=size), folder))
            cells = [f"{each.wall_s:.1f} ({each.processor_s:.1f})" for each in timings]
            cells += [""] * (4 - len(cells))
            cells.append(f"{max(each.peak_mb for each in timings):.0f} MB")
            cells.append(f"{max(each.first_output_s for each in timings):.1f}")
            print(f"| `{command.format(n='')}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)

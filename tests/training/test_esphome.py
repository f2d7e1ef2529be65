"""Training for ESPHome: the encoder's twin, and a wake word on it."""

import numpy as np
import pytest

import kws_tiny
from kws_tiny import KwsError
from kws_tiny.models import ARCHITECTURES, ESPHOME_MODEL
from kws_tiny.runs.esphome import EXACT_WINDOWS, cutoff_byte_of, threshold_of
from kws_tiny.runs.folder import open_run
from kws_tiny.support.progress import no_progress
from kws_tiny.synthesis import corpus
from kws_tiny.synthesis.espeak import espeak
from kws_tiny.synthesis.script import ordinary_speech
from kws_tiny.training.material import whole_pool
from tests.corpora import kws_json, said, write_wav
from tests.runs import lively_audio


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": "small"}, "leave out --model, --size"),
        ({"model": "stream-l"}, "leave out --model, --size"),
        ({"frontend": "log-mel"}, "only the micro front end"),
    ],
)
def test_options_that_contradict_it_are_refused(options, cause, tmp_path):
    with pytest.raises(KwsError, match=cause):
        kws_tiny.train(phrase="hey fridge", runtime="esphome", out=tmp_path, **options)


def test_it_has_one_wake_word():
    with pytest.raises(KwsError, match="one wake word"):
        ARCHITECTURES[ESPHOME_MODEL].record("two", ("_silence_", "_unknown_", "yes", "no"))


def test_sigmoids_stand_in_for_the_softmax():
    from kws_tiny.training.conversion import softmax_by_sigmoids

    for logits in np.random.default_rng(0).normal(0, 3, (50, 1, 3)).astype(np.float32):
        exact = np.exp(logits) / np.exp(logits).sum()
        np.testing.assert_allclose(softmax_by_sigmoids(logits), exact, atol=0.045)


@pytest.mark.slow
def test_the_twin_learns_from_the_large_encoder(tmp_path):
    from kws_tiny.tasks.micro_encoder import MicroEncoderTask

    rng, none = np.random.default_rng(0), whole_pool([], no_progress)
    paths = [write_wav(tmp_path / f"{at}.wav", espeak(ordinary_speech(rng, 8))) for at in range(30)]
    speech, held_out = (whole_pool(each, no_progress) for each in (paths[:25], paths[25:]))
    task = MicroEncoderTask(epochs=2, batches=40, batch_rows=4, learning_rate=0.02)
    _, explained = task.train(speech, held_out, none, none, tmp_path / "job.npz", no_progress)
    assert explained > 0.25


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:--voices holds no Piper voice")
def test_text_becomes_files_for_esphome(tmp_path, monkeypatch):
    takes = {"phrase": 150, "near misses": 80, "words": 120, "sentences": 30}
    monkeypatch.setattr(corpus, "_TAKES", takes)
    talk, folder = write_wav(tmp_path / "talk.wav", lively_audio(30)), tmp_path / "run"
    options = {"voices": [tmp_path], "negatives": [talk], "epochs": 5}
    kws_tiny.train(phrase="hey fridge", runtime="esphome", out=folder, **options)
    run = open_run(folder)
    assert run.model.recipe.settings["encoder"] == "micro"
    assert run.decoder.cool_off and run.decoder.smoothing_steps in EXACT_WINDOWS
    assert run.keywords[0].threshold == threshold_of(cutoff_byte_of(run.keywords[0].threshold))
    for text, count in (("hey fridge", 3), ("pass the salt", 0)):
        recording = write_wav(tmp_path / "say.wav", said(text, 3))
        assert len(kws_tiny.detect(folder, recording).detections) == count
    result = kws_json("export", folder, "--format", "esphome", "--out", tmp_path / "out")
    assert {"hey_fridge.json", "hey_fridge.tflite"} < set(result["files"])

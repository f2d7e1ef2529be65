"""The shipped models on the public data sets."""

from functools import cache

import numpy as np
import pytest

import kws_tiny
from kws_tiny.audio.files import find_audio, read_audio
from tests.corpora import write_wav
from tools import cascade_figures, model_figures, scene_figures

pytestmark = pytest.mark.slow


def not_met(*values, gives):
    """A case whose model misses its bar. The test fails once the model meets it."""
    mark = pytest.mark.xfail(reason=f"it gives {gives}", raises=AssertionError, strict=True)
    return pytest.param(*values, marks=mark)


def test_the_whole_official_test_set_on_the_device(real_data):
    result = kws_tiny.compare("commands", data=real_data / "speech_commands_test_set")
    assert (result.clips, result.mismatches, result.trained_on_clips) == (4890, 0, 0)
    assert result.device_accuracy >= 0.934
    assert result.agreement >= 0.98
    assert result.float_accuracy - result.device_accuracy <= 0.005


def test_commands_reaches_the_larger_public_models(real_data):
    result = kws_tiny.evaluate("commands", data=real_data / "speech_commands_test_set")
    assert result.int8_accuracy >= 0.954


def test_ten_minutes_of_words_and_speech_give_the_hosts_detections(real_data, tmp_path):
    words = find_audio([real_data / "speech_commands_test_set"])[::25]
    speech = find_audio([real_data / "librispeech" / "test-clean"])[::13]
    mixed = np.concatenate(
        [read_audio(path) for at in range(60) for path in (*words[at::65], speech[at])]
    )
    path = write_wav(tmp_path / "mixed.wav", mixed[: 600 * 16000])
    host = kws_tiny.detect("commands", path)
    assert (host.duration_s, len(host.detections) >= 20) == (600, True)
    assert kws_tiny.detect("commands", path, board="qemu-m4") == host


def test_commands_in_a_stream(real_data):
    heard = model_figures.process_test_audio(
        "commands", [real_data / "speech_commands_test_set"], real_data
    )
    assert model_figures.on_curve(heard).misses <= 0.1 * len(heard.positives.words)


@cache
def wake_word_figures(model, data):
    positives = {"marvin": "speech_commands", "alexa": "wakewords/alexa"}[model]
    return model_figures.measure(model, data / positives, data)


@pytest.mark.parametrize(("model", "most_misses"), [("marvin", 9), ("alexa", 31)])
def test_a_wake_word_is_heard_in_quiet(real_data, model, most_misses):
    assert wake_word_figures(model, real_data).on_curve.misses <= most_misses


@pytest.mark.parametrize("model", ["marvin", "alexa"])
def test_a_wake_word_is_prompt_and_rarely_fires_falsely(real_data, model):
    figures = wake_word_figures(model, real_data)
    assert (figures.on_curve.false_accepts, figures.stored.positives >= 195) == (5, True)
    assert figures.stored.false_accepts <= 14
    assert figures.other_words_fired <= 0.005 * figures.other_words
    assert figures.stored.median_latency_s <= 0.3


@pytest.mark.parametrize("model", ["marvin", "alexa"])
def test_noise_costs_a_wake_word_at_most_ten_points(real_data, model):
    figures = wake_word_figures(model, real_data)
    assert figures.misses_at_10_db_snr - figures.stored.misses <= 0.1 * figures.stored.positives


@pytest.mark.parametrize(
    ("model", "instructions", "ram_kb", "flash_bytes"),
    [
        ("marvin", 7.5e6, 16, 256_000),
        ("alexa", 7.5e6, 16, 256_000),
        ("alexa-small", 3.5e6, 10, 65_000),
    ],
)
def test_a_wake_word_fits_a_small_chip(model, instructions, ram_kb, flash_bytes):
    cost = kws_tiny.profile(model)
    assert cost.mismatches == 0
    assert cost.instructions_per_audio_second <= instructions
    assert cost.ram_bytes <= ram_kb * 1024
    assert cost.flash_bytes <= flash_bytes


@cache
def figures_in_scenes(model, data):
    scenes, home = data / "scenes" / f"test-{model.split('-')[0]}", data / "home.txt"
    if not (scenes.is_dir() and home.exists()):
        pytest.skip("KWS_TEST_DATA has no scenes and no home.txt")
    negatives = [data / line for line in home.read_text().splitlines()]
    return scene_figures.measure(model, scenes, data / "librispeech/test-clean", negatives)


@pytest.mark.parametrize(
    ("model", "mean", "talk"), [("alexa", 8, 15), ("marvin", 8.5, 15), ("alexa-small", 16, 24.1)]
)
def test_a_wake_word_is_heard_in_a_living_room(real_data, model, mean, talk):
    missed = figures_in_scenes(model, real_data).missed_on_curve
    assert missed["mean"] <= mean
    assert missed["talk-10"] <= talk


def test_marvin_is_heard_in_the_quiet_scene(real_data):
    figures = figures_in_scenes("marvin", real_data)
    assert round(figures.missed_on_curve["quiet"] * figures.words / 100) <= 9


@pytest.mark.parametrize(
    ("model", "mean"),
    [("alexa", 11), not_met("marvin", 11.5, gives="12.4%"), ("alexa-small", 19)],
)
def test_the_stored_threshold_misses_few_more(real_data, model, mean):
    assert figures_in_scenes(model, real_data).missed["mean"] <= mean


@pytest.mark.parametrize("model", ["alexa", "marvin", "alexa-small"])
def test_a_wake_word_rarely_fires_in_a_home(real_data, model):
    assert figures_in_scenes(model, real_data).false_accepts_per_hour <= 0.5


@pytest.mark.parametrize("model", ["alexa", "marvin", "alexa-small"])
def test_the_start_of_a_wake_word_rarely_fires(real_data, model):
    assert figures_in_scenes(model, real_data).fired_on_word_start <= 10


def test_the_gate_makes_noise_cheap(real_data, tmp_path):
    shares = cascade_figures.gate_costs(real_data, tmp_path)
    assert all(share <= (0.1 if "pink" in name else 0.25) for name, share in shares.items()), shares


@pytest.fixture(scope="module")
def trials(real_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("cascades")
    return out, cascade_figures.trial_misses(real_data, out)


def test_the_gate_loses_few_words(trials):
    assert trials[1]["gated"].misses <= trials[1]["alone"].misses + 5


@pytest.mark.parametrize("most_share", [0.75, not_met(0.5, gives="30 of 48")])
def test_the_second_stage_saves_misses(trials, most_share):
    assert trials[1]["checked"].misses <= most_share * trials[1]["alone"].misses


def test_the_later_parts_cost_little(real_data, trials):
    out = trials[0]
    assert cascade_figures.check_cost(real_data, out) <= 1.1
    kws_tiny.cascade(out / "checked", speaker="speaker", out=out / "whole")
    whole = kws_tiny.profile(out / "whole")
    assert (whole.ram_bytes <= 64 * 1024, whole.mismatches) == (True, 0)

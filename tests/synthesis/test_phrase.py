"""A phrase from its text, with the voices that need no download."""

from difflib import SequenceMatcher

import numpy as np
import pytest

import kws_tiny
from kws_tiny.audio.files import read_audio
from kws_tiny.audio.scenes import SCENES
from kws_tiny.runs.folder import open_run
from kws_tiny.support.errors import KwsAdvice, KwsError
from kws_tiny.support.storage import cache_path
from kws_tiny.synthesis import corpus, script
from kws_tiny.synthesis.espeak import espeak, ipa
from kws_tiny.synthesis.similar_words import similar_words
from tests.corpora import write_wav
from tests.runs import lively_audio

VOICE_SETTINGS = """{"num_speakers": 1, "espeak": {"voice": "en"}, "phoneme_id_map": {},
"audio": {"sample_rate": 16000}}"""
pytestmark = pytest.mark.filterwarnings("ignore:--voices holds no Piper voice")


def test_similar_words_hold_most_of_a_phrase_but_are_never_an_accent_of_it():
    words = similar_words("marvin")
    assert {"marvelous", "martini", "carving"} <= set(words)
    assert {"marvin", "marvins", "mervin", "martin", "table"}.isdisjoint(words)


@pytest.mark.parametrize(
    ("phrase", "advice"),
    [("zap", "too short"), ("good morning", "too common"), ("hey fridge", "no Piper voice")],
)
def test_a_weak_phrase_or_voice_gets_advice(tmp_path, phrase, advice):
    with pytest.warns(KwsAdvice, match=advice):
        kws_tiny.say(phrase, out=tmp_path, voices=[tmp_path])


def test_the_printed_phonemes_say_the_same_and_can_be_corrected(tmp_path):
    result = kws_tiny.say("hey fridge", out=tmp_path, voices=[tmp_path])
    assert all(0.4 < len(read_audio(path)) / 16000 < 3 for path in result.files)
    assert ipa(result.phonemes) == result.ipa
    other = result.phonemes.replace("dZ", "S").replace(" ", " \n")
    assert (
        kws_tiny.say("hey fridge", pronunciation=other, out=tmp_path, voices=[tmp_path]).ipa[-1]
        == "ʃ"
    )


def test_a_phrase_longer_than_the_window_is_refused(tmp_path):
    with pytest.raises(KwsError, match="too long"):
        kws_tiny.say("would the refrigerator kindly respond", out=tmp_path, voices=[tmp_path])


@pytest.mark.parametrize("phrase", ["да", "hey 灯"])
def test_letters_that_the_voices_would_spell_out_are_refused(tmp_path, phrase):
    with pytest.raises(KwsError, match="cannot read"):
        kws_tiny.say(phrase, out=tmp_path, voices=[tmp_path])
    assert kws_tiny.say(phrase, pronunciation="olá café", out=tmp_path, voices=[tmp_path]).files


def test_an_empty_phrase_is_not_taken_for_no_phrase(tmp_path):
    with pytest.raises(KwsError, match="--phrase is empty"):
        kws_tiny.train(phrase="", data=tmp_path, out=tmp_path / "run")


@pytest.mark.parametrize("settings", [None, "{}", "<html>", VOICE_SETTINGS])
def test_a_damaged_voice_is_named(tmp_path, settings):
    (tmp_path / "mine.onnx").write_text("cut short")
    if settings:
        (tmp_path / "mine.onnx.json").write_text(settings)
    with pytest.raises(KwsError, match=r"mine\.onnx is no Piper voice"):
        kws_tiny.say("hey fridge", out=tmp_path, voices=[tmp_path])


def test_near_misses_vary_and_are_never_the_phrase():
    rng = np.random.default_rng(0)
    spoken = {ipa(script.near_miss(rng, "jarvis", "en-us")) for _ in range(60)}
    assert len(spoken) > 40
    assert not any(ipa("jarvis") in each for each in spoken)


def test_accents_vary_and_keep_most_of_the_phrase():
    rng, plain = np.random.default_rng(0), ipa("hey jarvis")
    spoken = {ipa(script.with_accent(rng, "hey jarvis")) for _ in range(60)}
    assert len(spoken) > 25
    assert all(len(each.split()) == 2 for each in spoken)
    assert np.mean([SequenceMatcher(None, plain, each).ratio() for each in spoken]) > 0.7


@pytest.mark.parametrize("options", [{"size": "tiny"}, {"size": "small", "model": "stream-l"}])
def test_a_size_is_small_or_large_and_takes_the_place_of_a_model(tmp_path, options):
    with pytest.raises(KwsError, match="--size is small or large"):
        kws_tiny.train(phrase="hey fridge", out=tmp_path, **options)


@pytest.mark.slow
def test_text_becomes_a_tuned_run(tmp_path, monkeypatch):
    monkeypatch.setattr(
        corpus, "_TAKES", {"phrase": 150, "near misses": 80, "words": 120, "sentences": 30}
    )
    talk = write_wav(tmp_path / "talk.wav", lively_audio(30))
    own = write_wav(tmp_path / "own" / "1.wav", espeak("hey fridge", voice="en-gb+f2"))
    result = kws_tiny.train(
        phrase="hey fridge",
        out=tmp_path / "run",
        voices=[tmp_path],
        negatives=[talk],
        recordings=[own.parent],
        size="small",
        epochs=12,
    )
    assert result.quantized.streamed
    assert result.quantized.synthetic
    assert list(result.quantized.scene_frr) == list(SCENES)
    assert result.quantized.scene_frr["quiet"] < 0.5
    recipe = open_run(tmp_path / "run").model.recipe
    assert (result.model, recipe.task, recipe.settings["encoder"]) == (
        "stream-m",
        "phrase",
        "small",
    )
    assert open_run(next(cache_path("larger").iterdir())).model.architecture == "stream-l"
    assert "eSpeak NG" in [source.name for source in open_run(tmp_path / "run").model.sources]
    for text, count in (("hey fridge", 1), ("pass the salt", 0)):
        heard = kws_tiny.detect(
            tmp_path / "run", write_wav(tmp_path / "say.wav", espeak(text) // 2)
        )
        assert len(heard.detections) == count

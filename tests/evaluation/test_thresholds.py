"""What `stream`, `cascade` and `configure` may measure, store and claim."""

import numpy as np
import pytest

import kws_tiny
from kws_tiny.audio.files import read_audio
from kws_tiny.datasets.corpus import read_corpus
from kws_tiny.evaluation.conditions import CLEAN
from kws_tiny.evaluation.sources import Playback
from kws_tiny.runs.folder import open_run
from kws_tiny.runs.models import Inputs
from kws_tiny.support.errors import KwsAdvice, KwsError
from kws_tiny.support.progress import no_progress
from kws_tiny.tasks import validation_audio
from kws_tiny.training.material import gather_material
from kws_tiny.training.sounds import piece
from tests.cascade.test_commands import labelled
from tests.corpora import kws, write_corpus, write_wav
from tests.runs import lively_audio, random_run
from tests.speaker.voices import takes_of


@pytest.fixture
def run(tmp_path):
    return random_run(tmp_path / "run", streamed=True, channels=24).folder


@pytest.fixture
def words(run, tmp_path):
    return labelled(tmp_path / "words.wav", lively_audio(30, seed=9), run)


@pytest.fixture
def quiet(tmp_path):
    return write_wav(tmp_path / "quiet.wav", np.zeros(18 * 16000, np.int16))


def test_a_word_at_the_very_start_is_found(tmp_path):
    pcm = read_audio(takes_of("anna", tmp_path, 1)[0])
    path = write_wav(tmp_path / "take.wav", np.trim_zeros(pcm))
    path.with_suffix(".txt").write_text("0\t0.6\tmarvin")
    negatives = write_wav(tmp_path / "talk.wav", lively_audio(3))
    result = kws_tiny.stream("marvin", positives=[path], negatives=[negatives])
    assert (result.positives, result.misses) == (1, 0)


def test_short_negatives_lower_no_threshold_and_claim_no_target(run, words, quiet):
    kws_tiny.configure(run, thresholds={"": 0.9})
    before = open_run(run).manifest
    _, output, _ = kws(
        "stream", run, "--positives", words, "--negatives", quiet, "--target-fa", 0.1
    )
    assert open_run(run).manifest == before
    assert "Stored" not in output
    assert "at least 10.0 hours of negatives, and these last 18 seconds" in output


def test_short_negatives_raise_a_threshold_that_they_reach(tmp_path):
    takes_of("anna", tmp_path / "marvin", 4)
    kws_tiny.configure("marvin", thresholds={"": 0.04}, out=tmp_path / "run")
    near_misses = [read_audio(each) for each in takes_of("ben", tmp_path / "ben", 6)]
    talk = np.concatenate([np.pad(pcm[: len(pcm) * 2 // 5], 24000) for pcm in near_misses])
    audio = {
        "positives": [tmp_path / "marvin"],
        "negatives": [write_wav(tmp_path / "talk.wav", talk)],
    }
    assert kws_tiny.stream(tmp_path / "run", **audio).false_accepts
    result = kws_tiny.stream(tmp_path / "run", **audio, target_fa=1)
    assert (result.false_accepts, result.target_fa_per_hour) == (0, None)
    assert open_run(tmp_path / "run").decoder.keywords[0].threshold > 0.04


def test_short_negatives_do_not_make_a_cascade_more_eager(quiet, tmp_path):
    own = kws_tiny.configure("marvin").keywords[0].threshold
    audio = {"positives": takes_of("anna", tmp_path / "marvin", 4), "negatives": [quiet]}
    result = kws_tiny.cascade("marvin", "marvin-check", **audio, out=tmp_path / "both")
    assert result.trigger_threshold == pytest.approx(own, abs=1e-3)
    assert result.thresholds["marvin"] >= own
    assert result.unshown_fa_per_hour == 1


def test_with_short_negatives_the_mix_suits_the_threshold_that_is_kept(quiet, tmp_path):
    # The first stage barely hears these voices, and the second alone refuses most of them.
    takes = [takes_of(name, tmp_path / "marvin", 2)[1] for name in ("anna", "ben", "cleo")]
    audio = {"positives": takes, "negatives": [quiet]}
    assert kws_tiny.cascade("marvin", "marvin-check", **audio, out=tmp_path / "a").rates.misses <= 1
    kws_tiny.configure("marvin", thresholds={"": 0.99}, out=tmp_path / "strict")
    with pytest.raises(KwsError, match=r"too short to choose .* at least 60 minutes"):
        kws_tiny.cascade(tmp_path / "strict", "marvin-check", **audio, out=tmp_path / "b")


def test_a_setting_that_misses_most_words_is_not_stored(run, words, tmp_path):
    before, talk = open_run(run).manifest, write_wav(tmp_path / "talk.wav", lively_audio(60, 4))
    with pytest.raises(KwsError, match="words are missed, so nothing was stored"):
        kws_tiny.stream(run, positives=[words], negatives=[talk], target_fa=400)
    assert open_run(run).manifest == before


@pytest.mark.parametrize("gated", [False, True])
def test_positives_or_negatives_alone_give_their_half(run, words, tmp_path, gated):
    if gated:
        run = kws_tiny.cascade(run, out=tmp_path / "gated").run
    talk = write_wav(tmp_path / "talk.wav", lively_audio(20, 4))
    both = kws_tiny.stream(run, positives=[words], negatives=[talk])
    spoken = kws_tiny.stream(run, positives=[words], html=tmp_path / "spoken.html")
    other = kws_tiny.stream(run, negatives=[talk], html=tmp_path / "other.html")
    assert (spoken.positives, spoken.misses, spoken.fa_per_hour) == (
        both.positives,
        both.misses,
        None,
    )
    assert (other.fa_per_hour, other.frr) == (both.fa_per_hour, None)
    assert min(both.positives, both.false_accepts) >= 20
    assert "False accepts: not measured" in (tmp_path / "spoken.html").read_text()
    assert "Missed: not measured" in (tmp_path / "other.html").read_text()
    with pytest.raises(KwsError, match="needs both"):
        kws_tiny.stream(run, negatives=[talk], target_fa=1)


def test_the_end_of_a_lone_negative_validates_and_never_trains(tmp_path):
    ramp = np.repeat(np.arange(50, dtype=np.int16), 16000)
    talk = write_wav(tmp_path / "talk.wav", ramp)
    corpus = read_corpus(write_corpus(tmp_path / "data", speakers=20))
    material = gather_material(
        corpus, ("_silence_", "_unknown_", "rise"), Inputs(negatives=(str(talk),)), no_progress
    )
    (held,) = validation_audio.negatives(material)
    assert set(np.concatenate(list(held.play(CLEAN, Playback())))) == set(range(40, 50))
    rng = np.random.default_rng(0)
    assert max(piece(rng, material.negatives, 0, 32000).max() for _ in range(200)) == 39


def test_any_order_alone_applies_to_the_stored_phrases(run):
    with pytest.raises(KwsError, match="is for phrases"):
        kws_tiny.configure(run, any_order=True)
    kws_tiny.configure(run, keywords=["yes no"])
    kws_tiny.configure(run, any_order=True)
    assert [each.ordered for each in kws_tiny.configure(run).keywords] == [False]


@pytest.mark.parametrize("value", [np.nan, np.inf, -1])
def test_a_setting_that_is_no_number_is_refused_and_leaves_no_folder(run, tmp_path, value):
    for setting in ({"smoothing_ms": value}, {"thresholds": {"": value}}):
        with pytest.raises(KwsError, match=r"smoothing|threshold"):
            kws_tiny.configure(run, **setting, out=tmp_path / "new" / "copy")
        assert not (tmp_path / "new").exists()


@pytest.mark.filterwarnings("error")
def test_a_combined_run_says_that_a_part_was_retrained(run, tmp_path):
    kws_tiny.join([run, "marvin"], out=tmp_path / "joined")
    kws_tiny.cascade(tmp_path / "joined", out=tmp_path / "gated")
    kws_tiny.configure(run, thresholds={"": 0.9})
    open_run(tmp_path / "gated")
    random_run(run, streamed=True, channels=20)
    for name in ("joined", "gated"):
        with pytest.warns(KwsAdvice, match="run was retrained"):
            open_run(tmp_path / name)

"""The sound decoder's C: what an event is, and that every way of running it agrees."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kws_tiny
from kws_tiny.evaluation.rates import Outcome
from kws_tiny.evaluation.selection import find_positives
from kws_tiny.evaluation.stream import process_stream
from kws_tiny.pipeline.bundle import build_bundle
from kws_tiny.pipeline.decoders.sound import sound_parts
from kws_tiny.pipeline.detector import HostDetector
from kws_tiny.runs.folder import open_run
from kws_tiny.support.native import load_library
from tests.corpora import write_wav
from tests.runs import lively_audio, random_run
from tests.sounds.made_up import random_sound_run, write_sounds

LEVELS = {".": 0, "-": 100, "#": 200}
"""Below the release, between it and the threshold, and above the threshold."""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return random_sound_run(tmp_path_factory.mktemp("sounds") / "run")


def part_with(run, longest_ms=60_000, **fields):
    (decoder,) = run.decoders
    keywords = [each.with_changes(**{"release_share": 0.5, **fields}) for each in decoder.keywords]
    changed = decoder.with_changes(keywords=keywords, longest_ms=longest_ms)
    return sound_parts(run.with_decoder(changed))[0]


def outputs_of(levels):
    return np.tile(np.array(levels)[:, None] - 128, 3).astype(np.int8)


@pytest.mark.parametrize(
    ("drawn", "fields", "spans"),
    [
        ("..--#--....", {}, [(2, 6)]),
        ("..-----....", {}, []),
        ("##..##...##...", {}, [(0, 5), (9, 10)]),
        ("-.##.--....", {}, [(2, 3)]),
        ("#-#-...#-##...", {"least_ms": 240}, [(7, 10)]),
        ("#" * 20 + "...", {"longest_ms": 1000}, [(0, 12), (13, 19)]),
    ],
)
def test_what_makes_an_event(run, drawn, fields, spans):
    part = part_with(run, gap_ms=160, **fields)
    events = part.events(outputs_of([LEVELS[each] for each in drawn]), 1, 600)
    assert [(each.first, each.last) for each in events] == spans
    assert all(each.score == 800 for each in events)


@given(st.lists(st.integers(0, 255), min_size=1, max_size=60), st.integers(1, 1000))
def test_a_sweep_fires_where_each_of_its_thresholds_does(run, levels, lowest):
    part, outputs = part_with(run, gap_ms=80, least_ms=160), outputs_of([*levels, 0, 0])
    firings = list(part.sweep(outputs, [lowest] * 3, [lowest + 24] * 3))
    assert firings == sorted(firings)
    for threshold in range(lowest, lowest + 25):
        steps = [f.step for f in firings if f.keyword == 2 and f.lowest <= threshold <= f.highest]
        assert steps == [each.reported for each in part.events(outputs, 2, threshold)]


def test_the_pipeline_reports_each_event_with_its_times_in_any_chunking(run):
    detector, audio, (part,) = HostDetector(build_bundle(run)), lively_audio(40), sound_parts(run)
    output = detector.process(audio)
    at, lag = output.score_samples[0], 320 * part.lag_frames
    expected = [
        (at[each.reported], keyword, each.score, at[each.first] - lag - 1280, at[each.last] - lag)
        for keyword, threshold in enumerate(part.thresholds)
        for each in part.events(output.scores[0], keyword, threshold)
    ]
    assert len(expected) >= 20
    assert [(*each[:3], *each[5:7]) for each in output.detections] == sorted(expected)
    detector.reset()
    pieces = [detector.process(each).detections for each in np.array_split(audio, 77)]
    assert [each for piece in pieces for each in piece] == output.detections


def test_joined_with_a_wake_word_each_reports_what_it_does_alone(run, tmp_path):
    words, audio = random_run(tmp_path / "words"), lively_audio(40)
    kws_tiny.join([words.folder, run.folder], out=tmp_path / "both")
    bundle = build_bundle(open_run(tmp_path / "both"))
    joined = HostDetector(bundle).process(audio)
    for stage, (alone, first) in enumerate(((words, 0), (run, 2))):
        own = HostDetector(build_bundle(alone)).process(audio)
        wanted = range(first, first + len(alone.keywords))
        found = [each for each in joined.detections if each.keyword_index in wanted]
        assert len(found) >= 20
        assert [d._replace(keyword_index=d.keyword_index - first) for d in found] == own.detections
        assert np.array_equal(joined.scores[stage], own.scores[0])

    source = {"hears.c": Path(__file__).with_name("hears.c").read_text()}
    library = load_library(bundle.files | source, "int poll_each_hop(void*,size_t,unsigned,void*);")
    hears, pointer = np.zeros(len(audio) // 320, np.uint8), library.pointer
    assert library.functions.poll_each_hop(pointer(audio), len(hears), 3, pointer(hears)) == 0
    ends = 1 + np.flatnonzero(np.diff(hears.astype(int)) < 0)
    reported = [(d.sample_index - 1) // 320 for d in joined.detections if d.keyword_index == 3]
    assert ends.tolist() == reported != []
    library.functions.poll_each_hop(pointer(audio), len(hears), 0, pointer(hears))
    assert not hears.any()


def test_the_count_for_joined_runs_waits_for_a_sound_before_it_calls_it_missed(run, tmp_path):
    part = part_with(run, gap_ms=4000)
    slow, clips = part.run, write_sounds(tmp_path, 20, kinds=["hum"]) / "hum"
    sources = find_positives(slow, [clips.rename(tmp_path / "cry")], "all", "test")
    played = process_stream(build_bundle(slow), sources)
    # A perfect model, which gives the sound for as long as each clip lasts.
    at = played.output.score_samples[0] - 320 * part.lag_frames
    outputs = np.full((len(at), 3), -128, np.int8)
    for word in played.words:
        outputs[(at >= word.start) & (at <= word.end), 1] = 127
    perfect = played.with_outputs(outputs)
    rates = Outcome(slow, perfect, perfect).rates()
    assert (rates.positives, rates.misses, rates.wrong_triggers) == (20, 0, 0)
    assert rates.median_latency_s == pytest.approx(4.1, abs=0.1)


def test_configure_sets_the_durations_of_sounds_only(run, tmp_path):
    changed = kws_tiny.configure(run.folder, least_ms=400, gap_ms=3000, out=tmp_path / "slow")
    assert {(each.least_ms, each.gap_ms) for each in changed.keywords} == {(400, 3000)}
    with pytest.raises(kws_tiny.KwsError, match="gap_ms"):
        kws_tiny.configure(tmp_path / "slow", gap_ms=-1)
    with pytest.raises(kws_tiny.KwsError, match="for sounds"):
        kws_tiny.configure("marvin", gap_ms=1, out=tmp_path / "word")


@pytest.mark.slow
def test_a_board_gives_the_hosts_scores_and_events(run, tmp_path):
    path = tmp_path / "bark" / "a.wav"
    write_wav(path, lively_audio(25))
    assert len(kws_tiny.detect(run.folder, path).detections) >= 20
    assert kws_tiny.compare(run.folder, data=tmp_path).mismatches == 0

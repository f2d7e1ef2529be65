import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kws_tiny.device import link as link_module
from kws_tiny.device.boards import open_board
from kws_tiny.device.emulator import emulate
from kws_tiny.device.harness import build_harness
from kws_tiny.device.link import Command, Frame, FrameReader, Link, NoAnswer, Refused, Reply
from kws_tiny.device.serial_port import open_port
from kws_tiny.support.errors import KwsError
from kws_tiny.support.storage import firmware_path
from tests.device.toy import toy_inputs, toy_model

AWKWARD_BYTES = st.lists(st.sampled_from(b"\xc0\xc1\xdb\xe0\xe1\xfb\x00a"), max_size=30).map(bytes)
FRAMES = st.builds(Frame, st.integers(0, 255), st.integers(0, 255), AWKWARD_BYTES)
DAMAGED = Frame(Reply.DAMAGED, 0)


@given(st.lists(st.tuples(AWKWARD_BYTES, FRAMES), max_size=5), st.integers(1, 40))
def test_frames_survive_noise_between_them_and_any_chunking(pairs, piece):
    stream = b"".join(noise + frame.encode() for noise, frame in pairs)
    reader = FrameReader()
    read = [f for at in range(0, len(stream), piece) for f in reader.feed(stream[at : at + piece])]
    assert [f for f in read if f != DAMAGED] == [f for _, f in pairs if f != DAMAGED]


@given(FRAMES, st.data())
def test_a_frame_with_a_byte_lost_or_changed_is_never_taken_for_another(frame, data):
    encoded = frame.encode()
    at = data.draw(st.integers(0, len(encoded) - 1))
    broken = encoded[:at] + data.draw(st.binary(max_size=1)) + encoded[at + 1 :]
    assert set(FrameReader().feed(broken)) <= {frame, DAMAGED}


def test_python_and_c_number_the_protocol_alike():
    header = firmware_path("app", "kws_link.h").read_text()
    for prefix, names in (("COMMAND", Command), ("REPLY", Reply)):
        in_c = {n: int(v, 0) for n, v in re.findall(rf"KWS_{prefix}_(\w+) = (\w+)", header)}
        assert in_c == {each.name: each.value for each in names}
    assert f"KWS_LINK_VERSION {link_module.VERSION}\n" in header


@pytest.fixture
def counting_board():
    """Its first output byte is how many steps it has run."""
    model = toy_model("++*(int8_t *)state; memcpy(output, state, 1); return KWS_OK;")
    with emulate(build_harness(model, open_board("qemu-m4"))) as link:
        yield link


def test_a_request_whose_reply_is_lost_runs_only_once(counting_board, monkeypatch):
    counting_board.greet()
    channel, losses = counting_board._channel, iter([True, True, False, True, False])
    read = channel.read

    def lose_some(timeout_s):
        data = read(timeout_s)
        return DAMAGED.encode() if data.endswith(b"\xc0") and next(losses) else data

    monkeypatch.setattr(channel, "read", lose_some)
    step = toy_inputs(1).tobytes()
    assert [counting_board.request(Command.STEP, step)[8] for _ in range(2)] == [1, 2]


def test_a_board_serves_nothing_before_a_greeting_and_refuses_the_unknown(counting_board):
    with pytest.raises(link_module.Restarted):
        counting_board.request(Command.STACK)
    counting_board.greet()
    for command, payload in ((Command.PROCESS, b"12"), (Command.STEP, b"too short")):
        with pytest.raises(Refused):
            counting_board.request(command, payload)
    with pytest.raises(KwsError, match="keeps damaging"):
        counting_board.request(Command.STEP, bytes(261))


def test_a_port_that_only_echoes_is_no_board():
    with open_port(open_board("nrf52840-dk"), "loop://") as channel:
        channel.attempts = 2
        with pytest.raises(NoAnswer):
            Link(channel).greet()


@pytest.mark.parametrize(("port", "message"), [(None, "--port"), ("no such port", "Cannot open")])
def test_a_missing_port_says_what_to_do(port, message):
    with pytest.raises(KwsError, match=message), open_port(open_board("nrf52840-dk"), port):
        pass


@pytest.mark.slow
def test_the_firmware_link_survives_fuzzing_under_sanitizers(tmp_path):
    app, shared = firmware_path("app"), firmware_path("boards", "shared")
    sources = [Path(__file__).with_name("link_fuzzer.c"), app / "kws_link.c"]
    flags = ["-O1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    fuzzer, corpus = tmp_path / "fuzzer", tmp_path / "corpus"
    subprocess.run(["clang", *flags, f"-I{app}", f"-I{shared}", *sources, "-o", fuzzer], check=True)
    corpus.mkdir()
    requests = [Frame(Command.HELLO, 1), *[Frame(Command.STEP, 2, b"\xc0\xdb\xc1")] * 2]
    (corpus / "seed").write_bytes(b"\x10\x03" + b"".join(map(Frame.encode, requests)))
    # The fuzzer inherits pytest's peak resident memory on Linux, so limit its allocations instead.
    limits = ["-runs=300000", "-max_len=600", "-rss_limit_mb=0", "-malloc_limit_mb=2048"]
    subprocess.run([fuzzer, "-seed=1", *limits, corpus], check=True, cwd=tmp_path)

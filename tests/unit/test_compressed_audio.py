"""Formats of phones, browsers and meeting tools are decoded completely."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
from scipy.signal import correlate

from fishervoice.audio import pyav_decoder, timeline
from fishervoice.audio.reader import open_audio, read_audio_info, read_samples, to_int16
from fishervoice.corpora.files import find_audio
from fishervoice.features.resampling import resample
from fishervoice.utils.errors import InputError
from helpers import synthesize_samples, write_audio, write_file

SAMPLES = np.concatenate([synthesize_samples(take=take, seconds=2) for take in range(4)])[:96000]
NARROWBAND_SAMPLES = resample(resample(SAMPLES.astype("f"), 16000, 8000), 8000, 16000)


class Pipe(io.RawIOBase):
    """A stream that cannot seek, so that a muxer cannot write the length into the header."""

    def __init__(self):
        self.buffer = io.BytesIO()

    def writable(self):
        return True

    def write(self, data):
        return self.buffer.write(data)

    def getvalue(self):
        return self.buffer.getvalue()


def encode_container(file_format, codec, rate=16000, samples=SAMPLES, sink=io.BytesIO, pause=0, muxer=None, **settings):
    """`pause` seconds are skipped in the times, halfway."""
    file = sink()
    with av.open(file, "w", file_format, options=muxer) as container:
        track = container.add_stream(codec, rate, layout="mono", **settings)
        frame = av.AudioFrame.from_ndarray(to_int16(resample(samples.astype("f"), 16000, rate))[None], layout="mono")
        frame.sample_rate = rate
        frame.pts = 0
        frame.time_base = Fraction(1, rate)
        packets = track.encode(frame) + track.encode(None)
        for packet in packets[len(packets) // 2 :] if pause else ():
            packet.pts = packet.dts = packet.pts + int(pause / packet.time_base)
        container.mux(packets)
    return file.getvalue()


def decode_audio(source, **settings):
    with open_audio(source) as decoder:
        return read_samples(decoder, 16000, **settings)


def compute_correlation(actual, expected=SAMPLES):
    return correlate(actual.astype(float), expected.astype(float)).max() / np.sum(expected.astype(float) ** 2)


@pytest.mark.parametrize(
    ("file_format", "codec", "settings"),
    [
        ("ipod", "aac", {"rate": 44100}),
        ("mp4", "aac", {}),
        ("adts", "aac", {}),
        ("webm", "libopus", {"rate": 48000, "sink": Pipe}),
        ("matroska", "ac3", {"rate": 48000}),
        ("avi", "libmp3lame", {}),
        ("asf", "wmav2", {"bit_rate": 64000}),
        ("wav", "g722", {}),
        ("wav", "g726", {"rate": 8000, "bit_rate": 32000}),
        ("wav", "libmp3lame", {}),
        ("mp3", "libmp3lame", {"sink": Pipe, "options": {"flags": "+qscale", "global_quality": "472"}}),
    ],
)
def test_read_samples_decodes_lossy_formats(tmp_path, file_format, codec, settings):
    path = write_file(tmp_path / "a", encode_container(file_format, codec, **settings))
    actual = decode_audio(path)
    assert len(actual) / 16000 == pytest.approx(6, abs=0.2) == read_audio_info(path).seconds
    assert compute_correlation(actual, NARROWBAND_SAMPLES if codec == "g726" else SAMPLES) == pytest.approx(1, abs=0.2)
    np.testing.assert_array_equal(decode_audio("cat a |"), actual)


@pytest.mark.parametrize(
    ("file_format", "codec", "sink"), [("ogg", "flac", Pipe), ("flac", "flac", Pipe), ("ipod", "alac", io.BytesIO)]
)
def test_read_samples_decodes_lossless_formats_exactly(file_format, codec, sink):
    np.testing.assert_array_equal(decode_audio(encode_container(file_format, codec, sink=sink)), SAMPLES)


def test_read_samples_decodes_telephone_codecs(tmp_path):
    narrow = to_int16(resample(SAMPLES.astype("f"), 16000, 8000))
    assert (
        compute_correlation(
            decode_audio(write_audio(tmp_path / "a.wav", narrow, 8000, subtype="GSM610")), NARROWBAND_SAMPLES
        )
        > 0.7
    )
    assert read_audio_info(b"#!AMR\n" + (b"\x3c" + bytes(range(31))) * 100) == (2, 8000, 1)


def test_read_audio_info_reports_original_rate_of_opus(tmp_path):
    assert read_audio_info(write_audio(tmp_path / "a.ogg", SAMPLES, subtype="OPUS")) == (
        pytest.approx(6, abs=0.01),
        16000,
        1,
    )


@pytest.mark.parametrize(
    ("file_format", "subtype", "rate"),
    [
        ("MP3", None, 16000),
        ("MP3", None, 22050),
        ("OGG", "VORBIS", 16000),
        ("OGG", "VORBIS", 22050),
        ("OGG", "OPUS", 48000),
    ],
)
def test_read_samples_decodes_both_concatenated_files(tmp_path, file_format, subtype, rate):
    other = synthesize_samples(speaker=1, seconds=4)[:48000]
    first = write_audio(tmp_path / "a", SAMPLES, format=file_format, subtype=subtype)
    second = write_audio(
        tmp_path / "b", to_int16(resample(other.astype("f"), 16000, rate)), rate, format=file_format, subtype=subtype
    )
    tag = b"TAG" + "Caf\xe9".encode("latin-1").ljust(125, b"\0") if file_format == "MP3" else b""
    actual = decode_audio(first.read_bytes() + tag + second.read_bytes() + tag)
    assert len(actual) / 16000 == pytest.approx(9, abs=0.3)
    assert min(compute_correlation(actual), compute_correlation(actual, other)) > 0.8


def test_read_samples_fills_timestamp_gap_with_silence():
    actual = decode_audio(encode_container("webm", "libopus", 48000, pause=5))
    assert len(actual) / 16000 == pytest.approx(11, abs=0.05)
    assert not actual[4 * 16000 : 7 * 16000].any()


def test_read_samples_seeks_to_segments_in_any_order(rng, monkeypatch):
    monkeypatch.setattr(timeline, "BLOCK_SAMPLES", 1000)
    monkeypatch.setattr(pyav_decoder, "_MAX_BUFFERED_VALUES", 9000)
    with open_audio(encode_container("ogg", "flac")) as decoder:
        for start, length in zip(rng.integers(0, 100_000, 40), rng.integers(1, 20_000, 40), strict=True):
            actual = read_samples(decoder, 16000, None, start / 16000, (start + length) / 16000)
            np.testing.assert_array_equal(actual, SAMPLES[start : start + length])
        assert decoder.frames == len(SAMPLES)


def test_read_samples_rejects_truncated_matroska():
    content = encode_container("matroska", "flac")
    with pytest.raises(InputError, match=r"of 6: it is truncated"):
        decode_audio(content[: len(content) // 2])


def test_open_audio_reports_text_file_as_not_audio(tmp_path):
    with pytest.raises(InputError, match="not audio") as raised:
        decode_audio(write_file(tmp_path / "a.m4a", "These are my notes.\n"))
    assert "copy it again" not in str(raised.value)


def test_open_audio_does_not_follow_playlist(tmp_path):
    write_audio(tmp_path / "private.wav", SAMPLES)
    with pytest.raises(InputError):
        decode_audio(write_file(tmp_path / "a.mp3", "ffconcat version 1.0\nfile private.wav\n"))


def test_find_audio_detects_audio_by_suffix_or_content(tmp_path, rng):
    audio = [write_file(tmp_path / name, encode_container("mp4", "aac")) for name in ("a.M4B", "b", "c.rec")]
    audio.append(write_file(tmp_path / "d.avi", "broken, and so to be listed as left out"))
    for name in ("notes.md", "e.txt", "f.pdf"):
        write_file(tmp_path / name, "%PDF words\n" * 500)
    assert find_audio(tmp_path) == audio


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.95), (-0.5, 1), (0, 1, -1)])
def test_channel_mix_corrects_inverted_polarity(tmp_path, gains):
    path = write_audio(tmp_path / "a.wav", np.outer(SAMPLES / 32768, gains), subtype="FLOAT")
    np.testing.assert_allclose(np.abs(decode_audio(path)), np.abs(SAMPLES) * np.abs(gains).mean(), rtol=1e-5)


def test_channel_mix_averages_uncorrelated_channels(tmp_path):
    channels = np.column_stack([synthesize_samples(speaker) for speaker in (0, 1)])
    np.testing.assert_array_equal(decode_audio(write_audio(tmp_path / "a.wav", channels)), channels.mean(1))

"""Decoded samples lie at the times that a player shows, and no audio in a file is lost."""

import io
import os
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from av.stream import Disposition
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import correlate

from fishervoice.audio import file_parts
from fishervoice.audio.reader import encode_audio, open_audio, read_audio_info, read_blocks, read_samples
from fishervoice.corpora.files import find_files
from fishervoice.data.utterances import AudioOptions, read_utterances
from fishervoice.utils.errors import InputError
from helpers import synthesize_samples, write_file
from media import RATE, Track, encode_container

FIRST = np.concatenate([synthesize_samples(0, take, 3) for take in range(5)])[: 12 * RATE]
SECOND = synthesize_samples(1, seconds=4)[: 3 * RATE]


def decode(source, channel=None, track=None):
    with open_audio(source, track) as sound:
        return read_samples(sound, RATE, channel)


def find_seconds(samples, excerpt):
    """Return the time at which `excerpt` best matches `samples`."""
    return correlate(samples.astype(float), excerpt.astype(float), "valid").argmax() / RATE


def encode_sound_file(samples, file_format, subtype=None, rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=file_format)
    return file.getvalue()


def set_wav_length(wav, data_bytes):
    offset = wav.index(b"data") + 4
    riff_size = min(offset - 4 + data_bytes, 0xFFFFFFFF)
    return b"RIFF" + struct.pack("<I", riff_size) + wav[8:offset] + struct.pack("<I", data_bytes) + wav[offset + 4 :]


@pytest.mark.parametrize(("container_format", "codec"), [("mp4", "alac"), ("matroska", "flac"), ("nut", "pcm_s16le")])
@pytest.mark.parametrize("delay", [4, 15])
def test_decode_starts_late_audio_with_silence(container_format, codec, delay):
    track = Track(FIRST, codec, lambda seconds: seconds + delay)
    actual = decode(encode_container(container_format, track, video_seconds=30))
    np.testing.assert_array_equal(actual, np.append(np.zeros(delay * RATE), FIRST))


def test_decode_accepts_audio_shorter_than_its_video():
    np.testing.assert_array_equal(decode(encode_container("matroska", Track(SECOND), video_seconds=30)), SECOND)


def test_decode_rejects_truncated_matroska_with_video():
    complete = encode_container("matroska", Track(FIRST), video_seconds=12)
    with pytest.raises(InputError, match="of 12: it is truncated"):
        decode(complete[: len(complete) // 2])


@pytest.mark.parametrize("container_format", ["webm", "ogg", "mp4"])
@pytest.mark.parametrize("lost_seconds", [0.02, 0.1, 0.7])
def test_decode_fills_lost_packets_with_silence(container_format, lost_seconds):
    def drop_packets(seconds):
        return None if 1 <= seconds < 10 and (seconds - 1) % 2 < lost_seconds else seconds

    actual = decode(encode_container(container_format, Track(FIRST, "libopus", drop_packets)))
    assert len(actual) / RATE == pytest.approx(12, abs=0.03)
    assert find_seconds(actual, FIRST[-RATE:]) == pytest.approx(11, abs=0.01)


@pytest.mark.parametrize(
    ("container_format", "codec", "jump", "expected_gap"),
    [("mpegts", "mp2", 3600, 0), ("mpegts", "mp2", 5, 5), ("webm", "libopus", 60, 60), ("ogg", "libopus", 60, 60)],
)
def test_decode_treats_long_jump_as_discontinuity_only_in_mpeg(container_format, codec, jump, expected_gap):
    track = Track(FIRST, codec, lambda seconds: seconds + jump * (seconds > 6))
    actual = decode(encode_container(container_format, track))
    assert find_seconds(actual, FIRST[-2 * RATE :]) == pytest.approx(10 + expected_gap, abs=0.05)


def test_decode_keeps_all_samples_under_timestamp_jitter(rng):
    track = Track(FIRST, "libopus", lambda seconds: seconds + rng.uniform(0, 0.015))
    assert len(decode(encode_container("webm", track))) / RATE == pytest.approx(12, abs=0.03)


def test_decode_follows_timestamps_that_run_slow():
    actual = decode(encode_container("matroska", Track(FIRST, map_time=lambda seconds: 0.95 * seconds)))
    assert find_seconds(actual, FIRST[-RATE:]) == pytest.approx(0.95 * 11, abs=0.21)


def test_decode_rejects_gap_past_the_duration_limit_at_once():
    track = Track(FIRST, map_time=lambda seconds: seconds + 1e6 * (seconds > 1))
    with open_audio(encode_container("matroska", track)) as sound, pytest.raises(InputError, match="over 24 hours"):
        next(read_blocks(sound, RATE))


@pytest.mark.parametrize(("container_format", "codec"), [("matroska", "flac"), ("mp4", "alac")])
def test_decode_reads_tracks_as_channels(container_format, codec):
    late_stereo_track = Track(np.column_stack([SECOND, SECOND]), codec, lambda seconds: seconds + 2)
    file = encode_container(container_format, Track(FIRST, codec), late_stereo_track)
    expected_second = np.pad(SECOND, (2 * RATE, 7 * RATE))
    np.testing.assert_array_equal(decode(file, channel=0), FIRST)
    np.testing.assert_array_equal(decode(file, channel=1), expected_second)
    np.testing.assert_array_equal(decode(file), (FIRST + expected_second.astype(float)) / 2)


@pytest.mark.parametrize(
    "marks",
    [
        {"metadata": {"language": "fra"}},
        {"metadata": {"title": "Director's Commentary"}},
        {"disposition": Disposition.comment},
    ],
)
def test_decode_omits_alternative_track_unless_selected(marks):
    main_track = Track(FIRST, metadata={"language": "eng"}, disposition=Disposition.default)
    file = encode_container("matroska", Track(SECOND, **marks), main_track)
    np.testing.assert_array_equal(decode(file), FIRST)
    np.testing.assert_array_equal(decode(file, track=0), SECOND)


def test_read_utterances_warns_about_omitted_track(caplog):
    tracks = Track(FIRST, metadata={"language": "eng"}), Track(SECOND, metadata={"language": "fra"})
    write_file(Path("film.mkv"), encode_container("matroska", *tracks))
    write_file(Path("wav.scp"), "film film.mkv\n")
    list(read_utterances("scp:wav.scp", RATE, AudioOptions()))
    assert caplog.messages == ["film: not reading audio track 1 (in the language fra); --track selects one"]


def test_decode_rejects_missing_track():
    with pytest.raises(InputError, match="no track 1 among its 1"):
        decode(encode_audio(SECOND, RATE), track=1)


@pytest.mark.parametrize("file_format", ["FLAC", "WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "NIST"])
def test_decode_reads_all_joined_sound_files(file_format):
    parts = FIRST, SECOND, SECOND
    path = write_file(Path("joined"), b"".join(encode_sound_file(part, file_format) for part in parts))
    np.testing.assert_array_equal(decode(path), np.concatenate(parts))


@pytest.mark.parametrize(("container_format", "codec"), [("mp4", "alac"), ("matroska", "flac"), ("ogg", "flac")])
def test_decode_reads_all_joined_containers(container_format, codec):
    joined = b"".join(encode_container(container_format, Track(part, codec)) for part in (FIRST, SECOND))
    np.testing.assert_array_equal(decode(joined), np.append(FIRST, SECOND))


def test_decode_resamples_joined_file_of_other_rate():
    joined = encode_sound_file(FIRST, "FLAC") + encode_sound_file(SECOND, "FLAC", rate=8000)
    assert read_audio_info(joined) == (pytest.approx(18, abs=0.001), RATE, 1)


def test_decode_rejects_joined_files_of_different_formats():
    with pytest.raises(InputError, match="joins files of different formats"):
        decode(encode_sound_file(FIRST, "WAV") + encode_sound_file(SECOND, "FLAC"))


def test_decode_rejects_joined_files_with_different_track_counts():
    joined = encode_container("matroska", Track(SECOND)) + encode_container("matroska", Track(SECOND), Track(SECOND))
    with pytest.raises(InputError, match="joins files with 1 and 2 audio tracks"):
        decode(joined)


@settings(max_examples=50)
@given(st.lists(st.integers(0, 200), min_size=1, max_size=5))
def test_iterate_parts_finds_headers_across_block_boundaries(padding_lengths):
    parts = [b"fLaC\0\0\0\x22" + b"fLaC"[: length % 5] + bytes(length) for length in padding_lengths]
    stops = np.cumsum(list(map(len, parts))).tolist()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(file_parts, "_SCAN_BLOCK_BYTES", 16)
        assert list(file_parts.iterate_parts(io.BytesIO(b"".join(parts)))) == list(
            zip([0, *stops], stops, strict=False)
        )


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT", "ULAW", "IMA_ADPCM"])
@pytest.mark.parametrize("data_bytes", [0, 6144])
def test_decode_reads_past_stale_wav_length(subtype, data_bytes):
    wav = encode_sound_file(FIRST / 32768, "WAV", subtype)
    np.testing.assert_array_equal(decode(write_file(Path("a.wav"), set_wav_length(wav, data_bytes))), decode(wav))


def test_decode_reads_past_stale_big_endian_length():
    au = encode_sound_file(FIRST, "AU")
    np.testing.assert_array_equal(decode(au[:8] + struct.pack(">I", 6144) + au[12:]), FIRST)


@pytest.mark.parametrize("tag", [b"LIST", b"cue ", b"iXML", b"_PMX", b"ID3\4"])
def test_decode_ignores_metadata_after_samples(tag):
    wav = encode_audio(SECOND, RATE) + tag + struct.pack("<I", 5000) + b"x" * 5000
    np.testing.assert_array_equal(decode(wav), SECOND)


@pytest.mark.parametrize("data_bytes", [pytest.param(0, marks=pytest.mark.long), 0xFFFFFFFF])
def test_decode_reads_wav_over_4_gib_in_flat_memory(data_bytes):
    rate = 192000
    ending = np.column_stack([SECOND, SECOND])
    header = set_wav_length(encode_sound_file(ending[:0], "WAV", rate=rate), data_bytes)
    silent_frames = (1 << 30) + rate
    with open("large.wav", "wb") as file:  # A sparse file.
        file.write(header)
        file.seek(4 * silent_frames, os.SEEK_CUR)
        file.write(ending.tobytes())
    tracemalloc.start()
    with open_audio("large.wav") as sound:
        actual = read_samples(sound, rate, 0, start=silent_frames / rate)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(actual, SECOND)
    assert peak_bytes < 1e7


def test_open_audio_rejects_fifo():
    os.mkfifo("a.wav")
    with pytest.raises(InputError, match=r"a\.wav is a named pipe"):
        decode("a.wav")


def test_find_files_skips_fifo(caplog):
    os.mkfifo("a.rttm")
    assert find_files(Path(), [".rttm"]) == []
    assert "(a.rttm) are named pipes" in caplog.text


@pytest.mark.parametrize("file_format", ["WAV", "MP3"])
@pytest.mark.parametrize("times", ["1 9000", "1 3.6", "4 -1", "3.4 3.8"])
def test_read_utterances_rejects_segment_past_tolerance(file_format, times):
    write_file(Path("wav.scp"), f"r {write_file(Path('r'), encode_sound_file(SECOND, file_format))}\n")
    write_file(Path("segments"), f"late r {times}\n")
    with pytest.raises(InputError, match=r"segment late reaches .* ends at 3\.00 s"):
        list(read_utterances("scp:wav.scp", RATE, AudioOptions(segments="segments")))


def test_read_utterances_skips_only_overshooting_segment_when_permissive():
    write_file(Path("wav.scp"), f"r {write_file(Path('r'), encode_audio(SECOND, RATE))}\n")
    write_file(Path("segments"), "late r 0 9000\nvalid r 1 2\n")
    assert list(dict(read_utterances("scp,p:wav.scp", RATE, AudioOptions(segments="segments")))) == ["valid"]

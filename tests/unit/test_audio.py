"""The same sound gives the same samples, however it is stored."""

import numpy as np
import pytest
import soundfile

from fishervoice.audio.reader import encode_audio, open_audio, read_samples, to_int16
from fishervoice.data.utterances import AudioOptions, read_utterances
from fishervoice.utils.errors import InputError
from helpers import synthesize_samples, write_audio, write_file

SAMPLES = synthesize_samples(seconds=1)


def decode_audio(source, rate=16000, channel=None):
    with open_audio(source) as decoder:
        return read_samples(decoder, rate or decoder.samplerate, channel)


def read_wav_scp(rate=16000, **options):
    return dict(read_utterances("scp:wav.scp", rate, AudioOptions(**options)))


@pytest.mark.parametrize(
    ("file_format", "subtype"),
    [("WAV", "PCM_16"), ("WAV", "PCM_24"), ("WAV", "FLOAT"), ("FLAC", "PCM_24"), ("NIST", "PCM_16")],
)
def test_read_samples_is_equal_for_all_lossless_formats(tmp_path, file_format, subtype):
    path = write_audio(tmp_path / "a", SAMPLES / 32768, format=file_format, subtype=subtype)
    np.testing.assert_array_equal(decode_audio(path), SAMPLES)
    np.testing.assert_array_equal(decode_audio("cat a |"), SAMPLES)


@pytest.mark.parametrize("size", [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\0\xf0\xff\x7f"])
@pytest.mark.parametrize("source", ["a.wav", "cat a.wav |"])
def test_read_samples_reads_wav_with_unknown_length(tmp_path, size, source):
    content = encode_audio(SAMPLES, 16000)
    write_file(tmp_path / "a.wav", content[:4] + size + content[8:40] + size + content[44:])
    np.testing.assert_array_equal(decode_audio(source), SAMPLES)


def test_open_sphere_matches_reference_decodes(test_data):
    paths = sorted((test_data / "sphere").glob("*/*.sph"))
    assert len(paths) >= 9
    for path in paths:
        expected, _ = soundfile.read(str(path).replace("_shn", "")[:-3] + "wav", dtype="int16", always_2d=True)
        for channel in range(expected.shape[1]):
            np.testing.assert_array_equal(decode_audio(path, None, channel), expected[:, channel], str(path))


def test_open_sphere_rejects_truncated_shorten(test_data, tmp_path):
    content = (test_data / "sphere/pydrobert/123_1ulaw_shn.sph").read_bytes()
    with pytest.raises(InputError, match="truncated"):
        decode_audio(write_file(tmp_path / "a.sph", content[:9000]))


@pytest.mark.parametrize("file_format", ["NIST", "FLAC"])
def test_read_samples_rejects_truncated_file(tmp_path, file_format):
    content = write_audio(tmp_path / "a", SAMPLES, format=file_format).read_bytes()
    with pytest.raises(InputError, match="truncated"):
        decode_audio(write_file(tmp_path / "b", content[: len(content) // 2]))


def test_open_sphere_reads_one_byte_samples_without_coding_as_mu_law(tmp_path):
    path = write_audio(tmp_path / "a", SAMPLES, format="NIST", subtype="ULAW")
    bare = write_file(tmp_path / "b", path.read_bytes().replace(b"sample_coding", b"other_heading"))
    np.testing.assert_array_equal(decode_audio(bare), decode_audio(path))


@pytest.fixture
def stereo_recordings(tmp_path):
    """Recording r is a pipe that logs each run, and s is the same file. Channel 1 is channel 0 inverted."""
    write_audio(tmp_path / "a b.wav", np.column_stack([SAMPLES, -SAMPLES]))
    write_file(tmp_path / "wav.scp", "r echo >>runs; cat 'a b.wav' |\ns a b.wav\n")


def test_read_utterances_cuts_segments_and_runs_pipe_once(stereo_recordings, tmp_path, caplog):
    write_file(tmp_path / "segments", "a r 0.25 0.5\nb s 0 -1 1\nc r 0.5 1.4\nd r 1.2 1.4\n")
    actual = read_wav_scp(segments="segments")
    for key, expected in {"a": SAMPLES[4000:8000], "b": -SAMPLES, "c": SAMPLES[8000:], "d": []}.items():
        np.testing.assert_array_equal(actual[key], expected)
    assert (tmp_path / "runs").read_text() == "\n"
    assert "2 segment(s) (c, d) overrun" in caplog.text


def test_read_utterances_mixes_channels(stereo_recordings):
    np.testing.assert_array_equal(read_wav_scp(mix_channels=True)["s"], SAMPLES)


def test_read_utterances_selects_channel_by_reco2file_and_channel(stereo_recordings, tmp_path):
    write_file(tmp_path / "channels", "s file B\n")
    np.testing.assert_array_equal(read_wav_scp(reco2file_and_channel="channels")["s"], -SAMPLES)


def make_tone(rate):
    return 9000 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)


@pytest.fixture
def tone_at_44100_hz(tmp_path):
    write_file(tmp_path / "wav.scp", f"a {write_audio(tmp_path / 'a.wav', to_int16(make_tone(44100)), 44100)}")


def test_read_utterances_downsamples_when_allowed(tone_at_44100_hz):
    np.testing.assert_allclose(read_wav_scp(allow_downsample=True)["a"][200:-200], make_tone(16000)[200:-200], atol=3)


def test_read_utterances_rejects_higher_rate_by_default(tone_at_44100_hz):
    with pytest.raises(InputError, match="allow-downsample"):
        read_wav_scp()


def test_read_utterances_rejects_lower_rate(tone_at_44100_hz):
    with pytest.raises(InputError, match="at 44100 Hz, but the features need 48000"):
        read_wav_scp(48000, allow_downsample=True)

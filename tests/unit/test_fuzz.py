"""For any input, a parser returns or raises InputError. FISHERVOICE_FUZZ=long runs far more cases."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fishervoice.audio.reader import open_audio, read_samples
from fishervoice.backend.plda import train_plda
from fishervoice.corpora.gale import read_tdf
from fishervoice.corpora.sre_lists import read_index, read_key
from fishervoice.data.data_directory import DataDir, read_segments
from fishervoice.data.phone_transcripts import read_ctm
from fishervoice.data.recordings import read_speaker_counts
from fishervoice.data.rttm import read_rttm, read_uem
from fishervoice.data.transcripts import Transcript
from fishervoice.data.trials import read_trials
from fishervoice.diarization.turns import Turn
from fishervoice.features.options import MfccOptions
from fishervoice.gmm.model import Stats
from fishervoice.io.specifiers import parse_location, parse_rspecifier, parse_wspecifier
from fishervoice.io.tables import read_table, write_table
from fishervoice.model_io.kaldi_models import read_accs, read_gmm, read_plda, write_accs, write_gmm, write_plda
from fishervoice.options import read_options
from fishervoice.utils.errors import InputError
from helpers import sample_gmm, sample_speaker_vectors, write_audio, write_file

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def generate_text(*fragments):
    return st.lists(st.sampled_from(fragments) | st.text(max_size=2), max_size=24).map("".join)


def generate_mutations(original):
    def mutate(edits):
        data = bytearray(original)
        for position, length, replacement in edits:
            data[position : position + length] = replacement
        return bytes(data)

    inserted = st.binary(max_size=4) | st.sampled_from(
        [b"\xff\xff\xff\x7f", b"\0\0\0\0", b"nan", b"1e999", b"-", b"\n", b"\t", b"]"]
    )
    return st.lists(st.tuples(st.integers(0, len(original)), st.integers(0, 5), inserted), max_size=3).map(mutate)


def label_transcript(path, suffix):
    return Transcript(path.rename(path.with_suffix(suffix))).label_speakers([Turn(0, 2, 1)])


def run_fuzzer(tmp_path, original, parse):
    parse(write_file(tmp_path / "case", original))  # The unchanged input must be valid.

    @given(generate_mutations(original))
    def check(data):
        with suppress(InputError):
            parse(write_file(tmp_path / "case", data))

    check()


@given(generate_text("ark", "scp", "t", "p", ",", ":", "a.ark", "[", "]", "0", "12", " ", "|", "-"))
def test_specifier_parsers_raise_only_input_error(text):
    for parse in (parse_rspecifier, parse_wspecifier, parse_location):
        with suppress(InputError):
            parse(text)


@pytest.mark.parametrize(("flags", "method"), [("ark", None), ("ark,t", None), ("ark", 2), ("ark", 3), ("ark", 5)])
def test_read_table_raises_only_input_error(tmp_path, flags, method):
    with write_table(f"{flags}:a", method) as write:
        write("m", np.arange(18, dtype="f").reshape(9, 2))
        write("i", np.arange(3, dtype=np.int32))
        write("v", np.ones(2))
    run_fuzzer(tmp_path, (tmp_path / "a").read_bytes(), lambda path: list(read_table(f"ark:{path}", "raw")))


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("kind", ["gmm", "accs", "plda"])
def test_model_readers_raise_only_input_error(tmp_path, rng, binary, kind):
    gmm = sample_gmm(rng, 2, 2)
    write, read, value = {
        "gmm": (write_gmm, read_gmm, gmm),
        "accs": (write_accs, read_accs, Stats(gmm.weights, gmm.means, gmm.variances)),
        "plda": (write_plda, read_plda, train_plda(*sample_speaker_vectors(rng, dim=2))),
    }[kind]
    write("a", value, binary)
    run_fuzzer(tmp_path, (tmp_path / "a").read_bytes(), read)


@pytest.mark.parametrize(
    ("text", "parse"),
    [
        (
            "file;unicode\tchannel\n;;MM x\nshow\t0\t1.5\t3\t王 伟\tmale\tnative\t你好\t0\t0\t1\treport\t\n",
            lambda path: list(read_tdf(path, "S", [])),
        ),
        ("abcd 1001 1002\n1001 m efgh:A\n1002 abcd target\n", lambda path: read_index([path], {"1001", "1002"})),
        ("abcd 1001 m\nefgh 1002 f\n", lambda path: read_key(path, {"1001", "1002"}, {"abcd", "efgh"})),
        ("m 1001 1C abcd T 0.5\nf 1002 1C abcd F 0.1\n", lambda path: read_key(path, {"1001", "1002"}, {"abcd"})),
        ("a r 0 1.5\nb r 2 -1 1\n", read_segments),
        ("m a target\nm b nontarget\n", read_trials),
        ("SPEAKER a 1 0.5 1.25 <NA> <NA> s <NA> <NA>\n;; note\n", lambda path: read_rttm([path])),
        ("a 1 0 30.5\n", lambda path: read_uem([path])),
        ("a 2\n", read_speaker_counts),
        ("1 a.wav b.wav\n0 a.wav c.wav\n", lambda path: read_trials(path, allow_repeats=True)),
        ("1\n00:00:01,000 --> 00:00:02,500\nHello\n", lambda path: label_transcript(path, ".srt")),
        ("WEBVTT\n\n00:01.000 --> 00:02.500 line:0\n<v A>Hello\n", lambda path: label_transcript(path, ".vtt")),
        (
            '{"segments": [{"start": 1, "end": 2.5, "words": [{"start": 1, "end": 2}]}]}',
            lambda p: label_transcript(p, ".json"),
        ),
        ("a 1 0.5 0.1 AH\n", lambda path: read_ctm(path, DataDir(utt2spk={"a": "s"}))),
        ("--num-ceps=13 # why\n--use-energy false\n", lambda path: read_options(MfccOptions, path)),
    ],
)
def test_text_parsers_raise_only_input_error(tmp_path, text, parse):
    run_fuzzer(tmp_path, text.encode(), parse)


def test_sphere_header_parser_raises_only_input_error(tmp_path):
    content = write_audio(tmp_path / "a", np.zeros(50, np.int16), format="NIST", subtype="ULAW").read_bytes()

    def parse(path):
        with open_audio(write_file(path, path.read_bytes().ljust(1024)[:1024] + content[1024:])) as decoder:
            read_samples(decoder, decoder.samplerate)

    run_fuzzer(tmp_path, content[: content.index(b"end_head") + 9], parse)

"""Tables: what is written is read back, and what is corrupt is rejected."""

import pickle
import resource
import struct

import kaldiio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from fishervoice.gmm.model import DiagGmm
from fishervoice.io.tables import read_table, write_entries, write_table
from fishervoice.model_io.kaldi_models import write_gmm
from fishervoice.utils.errors import InputError
from helpers import load_table, run_command, run_expecting_failure, save_table, write_file

floats = arrays(np.float32, array_shapes(max_dims=2), elements=st.floats(-1e6, 1e6, width=32))
integers = arrays(np.int32, st.integers(0, 6))


@pytest.mark.parametrize("flags", ["ark,scp", "ark,scp,t"])
def test_read_table_returns_what_write_table_wrote(flags):
    @given(st.lists(floats | integers, min_size=1, max_size=3))
    def check(values):
        entries = {f"键{number}": value for number, value in enumerate(values)}
        write_entries(f"{flags}:a.ark,a.scp", entries.items())
        for rspecifier in ("ark:a.ark", "scp:a.scp"):
            actual = load_table(rspecifier)
            assert list(actual) == list(entries)
            for key, value in entries.items():
                np.testing.assert_array_equal(actual[key].astype(value.dtype), value)

    check()


def test_kaldiio_reads_our_tables(tmp_path, rng):
    entries = {"m": rng.normal(size=(3, 2)).astype("f"), "v": rng.normal(size=4), "i": np.arange(3, dtype=np.int32)}
    save_table(tmp_path / "a", **entries)
    for key, value in kaldiio.load_scp("a.scp").items():
        np.testing.assert_array_equal(value, entries[key])


@pytest.mark.parametrize(
    "text", ["a [ 0 0.5 1e-05 ]\n", "a\t[ 0 0.5 1e-05 ]\r\n", "\n a  [0 .5 1e-5]", "\ufeffa [ 0 0.5 1e-05 ]\n\n"]
)
def test_read_table_accepts_text_formatting_variants(tmp_path, text):
    write_file(tmp_path / "a.txt", text)
    assert {key: list(value) for key, value in read_table("ark,s,cs,bg:a.txt", "vector")} == {"a": [0, 0.5, 1e-5]}


@pytest.mark.parametrize("method", [None, 2, 3, 5])
@pytest.mark.parametrize("value", [np.ones((9, 2), "f").cumsum(0), np.ones(3), np.arange(3, dtype=np.int32)])
def test_read_table_rejects_every_truncation(tmp_path, method, value):
    with write_table("ark:a.ark", method) as write:
        write("key", value)
    content = (tmp_path / "a.ark").read_bytes()
    for length in range(len(content)):
        write_file(tmp_path / "b.ark", content[:length])
        with pytest.raises(InputError):
            load_table("ark:b.ark")


class Bomb:
    def __reduce__(self):
        return open, ("exploded", "w")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a PKL" + pickle.dumps(Bomb()), "pickle"),
        (b"a [ 1 ]\na [ 2 ]\n", "duplicate key"),
        (b"\0BFV \x04\x01\0\0\0\0\0\0\0", "single object"),
        (b" [ 1 2 ]\n", "single object"),
        (b"a [ 1 nan ]\n", "key a: it holds NaN"),
        (b"a [\n 1 2\n 3 ]\n", "differ in length"),
        (b"a feats.ark:12\n", "not an scp"),
    ],
)
def test_read_table_names_cause_of_malformed_archive(tmp_path, content, cause):
    write_file(tmp_path / "a.ark", content)
    with pytest.raises(InputError, match=cause):
        list(read_table("ark:a.ark", "vector"))
    assert not (tmp_path / "exploded").exists()


@pytest.mark.parametrize("rspecifier", ["ark:a.ark", "ark:cat a.ark |"])
@pytest.mark.parametrize("rows", [20_000, 2**31 - 1])
def test_copy_feats_rejects_huge_header_under_memory_limit(tmp_path, rspecifier, rows):
    write_file(tmp_path / "a.ark", b"a \0BFM " + struct.pack("<bibi", 4, rows, 4, 20_000))
    message = run_expecting_failure(
        "copy-feats.py",
        rspecifier,
        "ark:b.ark",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30,) * 2),
    )
    assert "corrupt" in message


@pytest.mark.parametrize("command", ["false", "cat a.ark; false", "false | cat", "head -c 9 a.ark; exit 3"])
def test_read_table_rejects_failing_pipe(tmp_path, command):
    save_table(tmp_path / "a", a=np.ones(3))
    with pytest.raises(InputError, match="failed with status"):
        load_table(f"ark:{command} |")


def test_tables_are_written_to_and_read_from_pipes(tmp_path):
    write_entries("ark:| gzip >a.gz", [("a", np.ones(2))])
    assert list(load_table("ark:gunzip -c a.gz |")["a"]) == [1, 1]
    with pytest.raises(InputError, match="status 4"):
        write_entries("ark:| cat >/dev/null; exit 4", [("a", np.ones(2))])


@pytest.fixture
def matrix_location(tmp_path):
    save_table(tmp_path / "a", a=np.arange(12.0).reshape(4, 3))
    return (tmp_path / "a.scp").read_text().split()[1]


def test_read_table_applies_ranges_and_skips_bad_entry_if_permissive(tmp_path, matrix_location):
    write_file(tmp_path / "b.scp", f"x {matrix_location}[1:2,0:1]\ny nowhere.ark:3\nz {matrix_location}[:,2:2]\n")
    actual = {key: value.tolist() for key, value in load_table("scp,p:b.scp").items()}
    assert actual == {"x": [[3, 4], [6, 7]], "z": [[2], [5], [8], [11]]}


def test_read_table_names_key_of_missing_archive(tmp_path):
    write_file(tmp_path / "b.scp", "y nowhere.ark:3\n")
    with pytest.raises(InputError, match=r"key y: cannot open nowhere\.ark"):
        load_table("scp:b.scp")


def test_read_table_rejects_range_outside_entry(tmp_path, matrix_location):
    write_file(tmp_path / "b.scp", f"x {matrix_location}[9:12]\n")
    with pytest.raises(InputError, match="outside"):
        load_table("scp:b.scp")


@pytest.mark.parametrize("bad", [("b", np.array([np.nan])), ("two words", np.ones(1)), ("a", np.ones(1))])
def test_write_table_keeps_old_table_on_failure(tmp_path, bad):
    save_table(tmp_path / "a", old=np.ones(1))
    with pytest.raises(InputError):
        write_entries("ark,scp:a.ark,a.scp", [("a", np.ones(1)), bad])
    assert list(load_table("scp:a.scp")) == ["old"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.ark", "a.scp"]


@pytest.fixture
def text_archive(tmp_path):
    return write_file(tmp_path / "a.txt", "good [\n 1 2\n 3 4 ]\nbad [ nan 7 ]\n")


def test_show_ark_summarizes_shapes_and_nans(text_archive):
    summary = run_command("show-ark.py", text_archive).stdout
    assert "2 x 2" in summary
    assert "2 entries; values from 1 to 7; 1 with NaN" in summary


def test_show_ark_prints_one_entry(text_archive):
    assert run_command("show-ark.py", "--key=good", f"ark:{text_archive}").stdout == "1 2\n3 4\n"


def test_show_ark_plots_first_entry(text_archive, tmp_path):
    run_command("show-ark.py", "--plot=a.png", text_archive)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_show_ark_prints_field_of_model():
    write_gmm("m", DiagGmm(np.ones(1), np.array([[5.0, 6]]), np.ones((1, 2))))
    assert run_command("show-ark.py", "--key", "means", "m").stdout == "5 6\n"


def test_show_ark_rejects_unknown_key(text_archive):
    assert "no entry 'x'" in run_expecting_failure("show-ark.py", "--key=x", text_archive)


@pytest.mark.parametrize("form", ["ark", "ark,t"])
def test_read_table_reads_keys_across_buffer_boundaries(form):
    """Entries of odd sizes put the buffer's end at every place in a key and its header."""
    entries = {f"key{number:05d}": np.full(1, number, "f") for number in range(9000)}
    write_entries(f"{form}:table", entries.items())
    assert [(key, *value) for key, value in read_table("ark:table", "vector")] == [(k, *v) for k, v in entries.items()]

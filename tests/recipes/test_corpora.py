"""Downloads from a server on loopback, and the open and GALE recipes on small trees in their formats."""

import io
import shlex
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import soundfile

from fishervoice.audio.reader import encode_audio, open_audio, read_samples, to_int16
from fishervoice.corpora.download import fetch_archive
from fishervoice.corpora.gale import read_tdf, split_like_paper
from fishervoice.data.data_directory import DataDir, make_id
from fishervoice.utils.errors import InputError
from helpers import read_results, run_command, run_quickstart, run_recipe, synthesize_samples, write_audio, write_file


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path not in service.files:
                return self.send_error(404)
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * service.resumes
            body = service.files[self.path][start:]
            service.starts.append(start)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            # The first reply breaks off.
            self.wfile.write(body[: len(body) // 2] if len(service.starts) == 1 else body)
            return None

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as service:
        service.files = {}
        service.starts = []
        service.resumes = True
        service.url = f"http://127.0.0.1:{service.server_port}"
        threading.Thread(target=service.serve_forever, args=(0.01,)).start()
        yield service
        service.shutdown()


def make_archive(files, kind=tarfile.REGTYPE):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            member.type = kind
            member.linkname = ".."
            tar.addfile(member, io.BytesIO(data))
    return packed.getvalue()


@pytest.mark.parametrize("resumes", [True, False])
def test_fetch_archive_resumes_interrupted_download(server, tmp_path, rng, resumes):
    content = rng.bytes(50_000)
    server.resumes = resumes
    server.files["/a.tar.gz"] = make_archive({"a/b": content})
    for _ in range(2):
        fetch_archive(f"{server.url}/a.tar.gz", tmp_path)
    assert (tmp_path / "a/b").read_bytes() == content
    assert server.starts == [0, resumes * (len(server.files["/a.tar.gz"]) // 2)]


@pytest.mark.parametrize(
    ("name", "kind"), [("../out", tarfile.REGTYPE), ("ROOT/out", tarfile.REGTYPE), ("link", tarfile.SYMTYPE)]
)
def test_fetch_archive_rejects_paths_outside_directory(server, tmp_path, name, kind):
    server.files["/a.tar.gz"] = make_archive({name.replace("ROOT", str(tmp_path)): b""}, kind)
    with pytest.raises(InputError, match="outside its directory"):
        fetch_archive(f"{server.url}/a.tar.gz", tmp_path / "downloads")
    assert [path.name for path in tmp_path.iterdir()] == ["downloads"]


def test_fetch_archive_reports_corrupt_download(server, tmp_path):
    server.files["/a.tar.gz"] = make_archive({"a": b"text"})[:-8] + bytes(8)
    with pytest.raises(InputError, match="corrupt"):
        fetch_archive(f"{server.url}/a.tar.gz", tmp_path)


def test_fetch_archive_reports_missing_file(server, tmp_path):
    with pytest.raises(InputError, match=r"404.*--corpus"):
        fetch_archive(f"{server.url}/a.tar.gz", tmp_path)


@pytest.mark.long
def test_speechocean_recipe_downloads_corpus_and_uses_its_lists(server, tmp_path):
    files = {"speechocean762/WAVE/unlisted.WAV": b""}
    for part, speakers in ("train", range(1, 7)), ("test", (7, 8, 9)):
        takes = {f"{speaker}{take}": (speaker, take) for speaker in speakers for take in range(3)}
        files |= {
            f"speechocean762/WAVE/{key}.WAV": encode_audio(synthesize_samples(*who), 16000)
            for key, who in takes.items()
        }
        files[f"speechocean762/{part}/wav.scp"] = "".join(f"{key}\tWAVE/{key}.WAV\n" for key in takes).encode()
        files[f"speechocean762/{part}/utt2spk"] = "".join(f"{key} {key[0]}\n" for key in takes).encode()
    server.files["/101/speechocean762.tar.gz"] = make_archive(files)
    assert "9 utterances of 3 speakers" in run_recipe("speechocean762", tmp_path, "--mirror", server.url).stdout
    assert len({system for system, _, _ in read_results(tmp_path)}) == 5
    assert read_results(tmp_path)["best", "3", "accuracy"] > 70


@pytest.fixture
def librispeech_mirror(server):
    """The URL of a mirror whose recordings are silence of chosen durations."""
    seconds_by_subset = {
        "31/train-clean-5": {"1-10-0": 7.2},
        "12/dev-clean": {"2-20-0": 3.5, "2-20-1": 3.4},
        "12/test-clean": {"3-30-0": 70, "3-30-1": 50, "3-30-2": 4, "3-31-0": 59, "4-40-0": 3, "5-50-0": 4},
    }
    for resource, seconds_by_key in seconds_by_subset.items():
        files = {"LibriSpeech/SPEAKERS.TXT": b";ID |SEX\n3 | F | x | 1 | A|B\n4 | F | x\n5 | M | x\n"}
        for key, seconds in seconds_by_key.items():
            speaker, chapter, _ = key.split("-")
            audio = encode_audio(np.zeros(int(16000 * seconds)), 16000, "FLAC")
            files[f"LibriSpeech/{Path(resource).name}/{speaker}/{chapter}/{key}.flac"] = audio
        server.files[f"/{resource}.tar.gz"] = make_archive(files)
    return server.url


def test_librispeech_cluster_recipe_prepares_protocol_b(librispeech_mirror, tmp_path):
    run_recipe("librispeech_cluster", tmp_path, "--mirror", librispeech_mirror, "--stop-stage", 0)
    train_segments = [segment[:3] for segment in DataDir.read("data/train").segments.values()]
    assert train_segments == [("1-10-0", 0, 3.5), ("1-10-0", 3.5, 7), ("2-20-0", 0, 3.5)]
    assert list(DataDir.read("data/test").segments) == ["3-30-0", "3-30-1", "3-30-2", "3-31-0", "5-50-0"]


def test_librispeech_verify_recipe_replaces_protocol_b_by_c(librispeech_mirror, tmp_path):
    run_recipe("librispeech_cluster", tmp_path, "--mirror", librispeech_mirror, "--stop-stage", 0)
    run_recipe("librispeech_verify", tmp_path, "--corpus", "downloads", "--stop-stage", 0)
    assert Path("data/test/enroll").read_text() == "3-30 3-30-0 3-30-1\n"
    assert Path("data/test/trials").read_text() == "3-30 3-31-0 target\n3-30 4-40-0 nontarget\n"
    assert not Path("data/test/segments").exists()


@pytest.fixture(scope="module")
def librispeech(test_data, tmp_path_factory):
    """The sample in LibriSpeech's layout. A test speaker's first chapter is repeated, to be long enough to enroll."""
    root = tmp_path_factory.mktemp("corpus") / "LibriSpeech"
    gender_lines = []
    for side, subsets in ("train", ["train-clean-5", "dev-clean"] * 7), ("test", ["test-clean"] * 6):
        directories = sorted(
            (test_data / "corpora/librispeech_sample" / side).iterdir(), key=lambda f: (-len(list(f.iterdir())), f)
        )
        for directory, subset in zip(directories, subsets, strict=False):
            gender_lines.append(f"{directory.name} | F\n")
            for index, chapter in enumerate(sorted(directory.iterdir())):
                takes = [soundfile.read(path)[0] for path in sorted(chapter.iterdir())]
                if side == "test" and index == 0:
                    takes[0] = np.resize(np.concatenate(takes), 60 * 16000)
                for number, samples in enumerate(takes):
                    file_name = f"{directory.name}-{chapter.name}-{number}.flac"
                    write_audio(root / subset / directory.name / chapter.name / file_name, samples)
    write_file(root / "SPEAKERS.TXT", "".join(gender_lines))
    return root


@pytest.mark.long
def test_librispeech_clustering_end_to_end(librispeech, tmp_path):
    run_recipe("librispeech_cluster", tmp_path, "--corpus", librispeech)
    actual = read_results(tmp_path)
    assert min(actual[system, "6", "accuracy"] for system in ("original", "eigenvoice", "fishervoice")) > 60
    assert min(actual[system, "6", "accuracy"] for system in ("best", "best_auto")) > 80


@pytest.mark.long
def test_librispeech_verification_end_to_end(librispeech, tmp_path):
    run_recipe("librispeech_verify", tmp_path, "--corpus", librispeech)
    actual = read_results(tmp_path)
    assert actual["best", "all", "eer"] < 15
    assert actual["gmm_vsm", "all", "eer"] < 30
    assert actual["gmm_ngram", "all", "eer"] < 35


def test_prepare_gale_matches_utterance_counts_and_lengths_of_paper(tmp_path):
    lines = []
    start = 0
    for speaker, rows in enumerate([25, 25, 18, 15, 14]):
        for seconds in [2, *[7.5] * rows]:
            lines.append(format_tdf_row("a", start, start + seconds, f"name {'abcde'[speaker]}"))
            start += seconds
    write_file(tmp_path / "gale/a.tdf", "".join([*lines, format_tdf_row("a", 3, 8, "heckler")]))
    write_audio(tmp_path / "gale/a.flac", np.zeros(int(start * 100)), 100)
    run_command("prepare_gale.py", "gale", "data")
    sets = [DataDir.read(f"data/{side}") for side in ("train", "test")]
    assert sorted(len(keys) for data in sets for keys in data.spk2utt.values()) == [30, 36, 40, 40]
    assert {s.end - s.start for data in sets for s in data.segments.values()} == {3.75}
    assert min(s.start for data in sets for s in data.segments.values()) >= 9.5


def format_tdf_row(show, start, end, speaker, section="report"):
    return f"{show}.sph\t0\t{start}\t{end}\t{speaker}\tmale\tnative\t你好\t0\t0\t0\t{section}\t\n"


@pytest.mark.long
def test_gale_recipe_runs_on_mock_corpus(test_data, tmp_path):
    directories = iter(sorted((test_data / "corpora/speechocean_sample/train").iterdir()))
    for number in range(6):
        show = f"CCTV{number}_NEWS_CMN_20070101_120000"
        lines = []
        parts = []
        for speaker in ("speaker1", "Speaker #2", f"王 伟{'一二三四五六'[number]}"):
            for path in sorted(next(directories).iterdir())[:8]:
                start = sum(map(len, parts)) / 16000
                with open_audio(path) as decoder:
                    parts.append(to_int16(read_samples(decoder, 16000)))
                lines.append(format_tdf_row(show, start, start + len(parts[-1]) / 16000, speaker))
        lines += [
            lines[0],
            ";; remark\n",
            "broken row\n",
            format_tdf_row(show, 1, 4, ""),
            format_tdf_row(show, 2, 9, "x", "nontrans"),
            format_tdf_row(show, 900, 999, "speaker1"),
        ]
        heading = "file;unicode\tchannel;int\n" + ";;MM sectionTypes\n" * (number % 2)
        write_file(tmp_path / f"text/data/{show}.TDF", "\ufeff" + (heading + "".join(lines)).replace("\n", "\r\n"))
        for release in {number % 2, 0}:
            write_audio(tmp_path / f"audio{release}/deep/{show}.flac", np.concatenate(parts))
    options = shlex.split("--min-utterances 3 --min-seconds 1 --max-seconds 0 --compact true")
    result = run_recipe("gale", "work", "--corpus", "audio0,audio1,text", *options)
    train, test = (DataDir.read(f"work/data/{part}").spk2utt for part in ("train", "test"))
    assert (len(train), len(test)) == (8, 10)
    assert [len(keys) for keys in (train | test).values()] == [8] * 18
    assert "6 row(s)" in result.stderr
    accuracy = read_results("work")["best", "10", "accuracy"]
    assert accuracy > 85
    assert not list(Path("work/exp/best_plain").rglob("*.ark"))
    run_recipe("gale", "work", "--stage", 5, "--systems", "best", "--compact", "true", "--export-dir", "model")
    assert read_results("work")["best", "10", "accuracy"] == accuracy


def test_read_tdf_normalizes_names_and_scopes_generic_ones(tmp_path):
    names = ["Wang  Wei", "WANG_WEI", "speaker1", "Speaker #01", "male 2", "记者"]
    path = write_file(tmp_path / "a.tdf", "".join(format_tdf_row("a", 0, 1, name) for name in names))
    assert [turn.speaker for turn in read_tdf(path, "A", [])] == [
        "wang_wei",
        "wang_wei",
        "A_speaker1",
        "A_speaker1",
        "A_male2",
        "A_记者",
    ]


def test_split_like_paper_gives_disjoint_sets_of_paper_size():
    data = DataDir(utt2spk={f"{speaker}-{take}": str(speaker) for speaker in range(1500) for take in range(5)})
    train, test = split_like_paper(data, 3, 4, seed=0)
    assert (len(train.spk2utt), len(test.spk2utt), len(test.utt2spk)) == (498, 603, 4 * 603)
    assert not train.spk2utt.keys() & test.spk2utt.keys()
    assert train == split_like_paper(data, 3, 4, seed=0)[0] != split_like_paper(data, 3, 4, seed=1)[0]


@pytest.mark.long
def test_quickstart_accuracy_on_real_speech_does_not_regress(test_data, tmp_path):
    corpus = test_data / "corpora/speechocean_sample"
    run_quickstart(tmp_path, f"--corpus {corpus} --systems eigenvoice,fishervoice,best,best_auto")
    actual = read_results(tmp_path)
    assert actual["fishervoice", "20", "accuracy"] > max(90, actual["eigenvoice", "20", "accuracy"])
    assert actual["best", "20", "accuracy"] > 97
    assert actual["best_auto", "20", "clusters"] == pytest.approx(20, abs=2)


def test_read_tdf_rejects_comma_separated_file(tmp_path):
    path = write_file(tmp_path / "a.tdf", format_tdf_row("a", 0, 1, "x").replace("\t", ","))
    with pytest.raises(InputError, match="with tabs between"):
        list(read_tdf(path, "A", []))


def test_make_id_keeps_any_script_and_normalizes_accents():
    assert make_id("Zoe\u0308 हिन्दी;$") == make_id("Zo\u00eb हिन्दी;$") == "Zo\u00eb_हिन्दी__"

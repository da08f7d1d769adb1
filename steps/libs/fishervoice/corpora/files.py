"""Finding a corpus's files, whatever its layout and letter case."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from fishervoice.audio.reader import open_audio
from fishervoice.utils.errors import InputError, require, warn_about

AUDIO_SUFFIXES = frozenset(
    """.wav .wave .flac .sph .nist .aif .aiff .aifc .au .snd .caf .w64 .rf64 .voc .wv .ape .ogg .oga .opus .spx
    .mp2 .mp3 .aac .ac3 .m4a .m4b .m4r .mka .weba .wma .amr .awb .3ga .gsm .g722 .dss .mp4 .m4v .mov .3gp .3g2
    .mkv .webm .avi .wmv .asf .flv .ogv .mpg .mpeg .mts .m2ts""".split()  # noqa: SIM905
)
# These are common next to recordings, and are not probed.
_NON_AUDIO_SUFFIXES = ".txt", ".tsv", ".csv", ".json", ".lab", ".rttm", ".textgrid", ".html", ".ark", ".scp"


def _raise_error(error: OSError) -> None:
    raise error


def walk_files(root: Path) -> Iterator[Path]:
    """Yield the files in sorted order, following links, without hidden files such as macOS's ._NAME."""
    require(root.is_dir(), f"{root} is not a directory; check the path")
    visited_paths = set()
    for directory, subdirectories, names in os.walk(root, followlinks=True, onerror=_raise_error):
        is_visited = os.path.realpath(directory) in visited_paths
        visited_paths.add(os.path.realpath(directory))
        subdirectories[:] = [] if is_visited else sorted(name for name in subdirectories if not name.startswith("."))
        yield from (Path(directory, name) for name in sorted(names) if not is_visited and not name.startswith("."))


def find_files(root: Path, suffixes: Collection[str] = AUDIO_SUFFIXES) -> list[Path]:
    """Return the files with these suffixes. A FIFO is skipped with a warning, since opening it can block forever."""
    paths = [path for path in walk_files(root) if path.suffix.lower() in suffixes]
    fifos = set(filter(Path.is_fifo, paths))
    warn_about(list(map(str, fifos)), "path", "are named pipes (FIFOs) and are skipped")
    return [path for path in paths if path not in fifos]


def _is_audio(path: Path) -> bool:
    if path.suffix.lower() in AUDIO_SUFFIXES:
        return True
    if path.suffix.lower() not in _NON_AUDIO_SUFFIXES and path.is_file():
        with suppress(InputError), open_audio(path):
            return True
    return False


def find_audio(root: Path) -> list[Path]:
    """Return the files that have an audio suffix, and those with other names that open as audio."""
    return list(filter(_is_audio, walk_files(root)))


def find_child(directory: Path, name: str) -> Path:
    """Return directory/name, in the letter case that it has on disk."""
    matches = [path for path in directory.iterdir() if path.name.lower() == name.lower()] if directory.is_dir() else []
    return directory / name if (directory / name).exists() or not matches else matches[0]


def find_corpus_root(directory: Path, name: str) -> Path:
    """Return the corpus's directory, given either that or its parent."""
    require(directory.is_dir(), f"{directory} is not a directory; check --corpus")
    return find_child(directory, name) if find_child(directory, name).is_dir() else directory


def parse_directory_list(text: str) -> list[Path]:
    """Return the one directory that `text` names, or else its comma-separated directories."""
    return [Path(text)] if os.path.isdir(text) else [Path(part) for part in text.split(",") if part]

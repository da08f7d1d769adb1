"""A corpus that has one directory per speaker."""

from pathlib import Path

from fishervoice.corpora.files import find_audio
from fishervoice.data.data_directory import DataDir, make_id
from fishervoice.utils.errors import require


def read_speaker_directories(root: Path) -> DataDir:
    """Return the audio of root/SPEAKER/**. Each subdirectory of a speaker is a session."""
    data = DataDir()
    directory_by_speaker: dict[str, str] = {}
    for path in find_audio(root):
        directory, *subpath = path.relative_to(root).parts
        require(subpath, f"{path} is in no speaker's directory; lay the audio out as {root}/SPEAKER/FILE")
        speaker = make_id(directory)
        other = directory_by_speaker.setdefault(speaker, directory)
        require(other == directory, f"{root}: the speakers '{other}' and '{directory}' give one id; rename one")
        key = base = "-".join([speaker, *map(make_id, subpath[:-1]), make_id(path.stem)])
        while key in data.wav:  # a.wav beside a.flac
            key = f"{base}-{len(data.wav)}" if key == base else key + "_"
        data.add_recording(key, path)
        data.utt2spk[key] = speaker
        data.set_entry("utt2session", key, "-".join([speaker, *map(make_id, subpath[:-1][:1])]))
    require(data.wav, f"{root} holds no audio; lay it out as {root}/SPEAKER/FILE.wav")
    return data

"""Copy a data directory with one WAV file per utterance, as kaldi_ivectors.sh needs it.

usage: export_wavs.py DATA_DIR RATE OUT_DIR
"""

import sys
from pathlib import Path

from fishervoice.audio.reader import write_wav
from fishervoice.data.data_directory import DataDir
from fishervoice.data.utterances import AudioOptions, read_utterances

source = Path(sys.argv[1])
rate = int(sys.argv[2])
out = Path(sys.argv[3])
segments = source / "segments"
options = AudioOptions(segments=str(segments) if segments.exists() else "", allow_downsample=True)
data = DataDir(utt2spk=DataDir.read(source).utt2spk)
for key, samples in read_utterances(f"scp:{source / 'wav.scp'}", rate, options):
    write_wav(out / "wav" / f"{key}.wav", samples, rate)
    data.add_recording(key, out / "wav" / f"{key}.wav")
data.write(out)

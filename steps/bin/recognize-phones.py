#!/usr/bin/env python3
"""Write the phones that a Sphinx model recognizes, as a CTM keyed by utterance.

example: recognize-phones.py --sample-frequency=8000 --allow-downsample en-us scp:wav.scp phones.ctm
"""

from typing import Annotated

from fishervoice.audio.reader import to_int16
from fishervoice.data.utterances import AudioOptions, read_utterances
from fishervoice.features.phones import PhoneRecognizer
from fishervoice.features.resampling import resample
from fishervoice.utils.errors import require
from fishervoice.utils.text import write_lines
from fishervoice.workflow.program import run


def main(
    model: Annotated[str, "a Sphinx acoustic model's directory, or en-us"],
    wav_rspecifier: Annotated[str, "audio files or pipes"],
    ctm_out: Annotated[str, "lines of `utterance 1 start duration phone`"],
    *,
    sample_frequency: Annotated[float, "rate of the audio; from there it is resampled for the model"] = 8000,
    frame_step: Annotated[int, "evaluate the Gaussians at every Nth frame"] = 2,
    audio: AudioOptions,
) -> None:
    require(frame_step >= 1 and sample_frequency > 0, "--frame-step and --sample-frequency must be positive")
    recognizer = PhoneRecognizer(model, frame_step)
    lines = (
        f"{key} 1 {start:.2f} {duration:.2f} {phone}"
        for key, samples in read_utterances(wav_rspecifier, sample_frequency, audio)
        for start, duration, phone in recognizer(to_int16(resample(samples, sample_frequency, recognizer.rate)))
    )
    write_lines(ctm_out, lines)


if __name__ == "__main__":
    run(main)

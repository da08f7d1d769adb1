"""Phone recognition with a Sphinx acoustic model and no language model."""

from pathlib import Path

from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import InputError, require

_FRAME_SECONDS = 0.01


def _read_model_sample_rate(model_directory: Path) -> int:
    """Return the model's sample rate in Hz. If feat.params omits it, a filter bank that ends by 4 kHz implies 8 kHz."""
    tokens = (model_directory / "feat.params").read_text().split()
    settings = dict(zip(tokens[::2], tokens[1::2], strict=False))
    return int(float(settings.get("-samprate", 8000 if float(settings.get("-upperf", "6855")) <= 4000 else 16000)))


class PhoneRecognizer:
    def __init__(self, model: str, frame_step: int) -> None:
        """Load `model`: a directory, or en-us for the one that comes with pocketsphinx."""
        try:
            import pocketsphinx
        except ImportError:
            raise InputError("phone recognition needs the extra 'phones': pip install pocketsphinx") from None
        model_directory = Path(pocketsphinx.get_model_path("en-us/en-us") if model == "en-us" else model)
        for name in ("mdef", "means", "feat.params"):
            require(
                (model_directory / name).is_file(),
                f"{model_directory} has no file {name}; name a Sphinx acoustic model's directory",
            )
        self.rate = _read_model_sample_rate(model_directory)
        try:
            self._decoder = pocketsphinx.Decoder(
                hmm=str(model_directory),
                lm=None,
                dict=None,
                samprate=self.rate,
                allphone_ci=True,
                ds=frame_step,
                topn=2,
                loglevel="ERROR",
            )
        except RuntimeError:
            raise InputError(f"pocketsphinx cannot load {model_directory}; see its message above") from None
        self._decoder.add_allphone_file("phones", None)
        self._decoder.activate_search("phones")

    def __call__(self, samples: Array) -> list[tuple[float, float, str]]:
        """Return (start, duration, phone) in seconds, for 16-bit samples at `rate`.

        The result is empty if there is only silence and noise.
        """
        if len(samples) < self.rate / 10 or samples.min() == samples.max():
            return []
        self._decoder.reinit_feat()  # Reset the noise estimate, so that the order of utterances is irrelevant.
        self._decoder.start_utt()
        self._decoder.process_raw(samples.tobytes(), full_utt=True)
        self._decoder.end_utt()
        phones = [
            (
                segment.start_frame * _FRAME_SECONDS,
                (segment.end_frame - segment.start_frame + 1) * _FRAME_SECONDS,
                segment.word,
            )
            for segment in self._decoder.seg() or ()
        ]
        return phones if any(phone != "SIL" and phone[0] != "+" for _, _, phone in phones) else []

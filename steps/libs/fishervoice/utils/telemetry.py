"""Opt out of the telemetry that dependencies send by default."""

import os


def disable_telemetry() -> None:
    """Set the opt-out variables for this process and its children.

    ONNX Runtime reads its variable when it is imported. The other covers the hub's client and its Xet downloader.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

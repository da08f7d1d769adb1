#!/usr/bin/env python3
"""Check the settings of a feature transform and write them as a frontend.conf.

example: write-frontend.py --delta-order=1 --cmn=utterance exp/mfcc_deltas/frontend.conf
"""

from typing import Annotated

from fishervoice.features.frontend import FrontendOptions
from fishervoice.options import format_settings
from fishervoice.utils.text import write_lines
from fishervoice.workflow.program import run


def main(conf_out: Annotated[str, "the file to write"], *, options: FrontendOptions) -> None:
    write_lines(conf_out, map("=".join, format_settings(vars(options)).items()))


if __name__ == "__main__":
    run(main)

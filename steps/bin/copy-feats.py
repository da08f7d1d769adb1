#!/usr/bin/env python3
"""Copy a table, or a single matrix or vector, changing its form.

example: copy-feats.py scp:feats.scp ark,t:-
"""

from typing import Annotated

from fishervoice.data.features import Compression
from fishervoice.io.specifiers import is_specifier
from fishervoice.io.tables import read_table, write_table
from fishervoice.model_io.kaldi_models import open_object_reader, open_object_writer
from fishervoice.utils.errors import require
from fishervoice.workflow.program import run


def main(
    source: Annotated[str, "an rspecifier, or the file of one object"],
    destination: Annotated[str, "a wspecifier, or a file"],
    *,
    compression: Compression,
    binary: Annotated[bool, "write a single object in binary"] = True,
) -> None:
    require(is_specifier(source) == is_specifier(destination), "copy a table to a table, or a file to a file")
    if is_specifier(source):
        with write_table(destination, compression.method) as write:
            for key, array in read_table(source, "raw"):
                write(key, array)
    else:
        with open_object_reader(source) as reader, open_object_writer(destination, binary) as writer:
            writer.write_array(reader.read_array(), compression.method)


if __name__ == "__main__":
    run(main)

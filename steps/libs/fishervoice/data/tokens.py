"""Stage 4's token directories: the file tokenizers lists `name vocabulary-size`, and
NAME/tokens.scp has the strings.
"""

from collections.abc import Mapping
from pathlib import Path

from fishervoice.io.tables import ConvertedTable, open_table
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require, require_keys
from fishervoice.utils.text import read_mapping


def open_tokens(directory: Path) -> tuple[tuple[int, ...], Mapping[str, list[Array]]]:
    """Return the tokenizers' vocabulary sizes and, by utterance, one token string per tokenizer."""
    sizes = read_mapping(directory / "tokenizers")
    require(sizes and all(map(str.isdecimal, sizes.values())), f"{directory}/tokenizers needs lines of `name size`")
    tables = [open_table(f"scp:{directory / name / 'tokens.scp'}", "integers") for name in sizes]
    all_keys = set().union(*tables)
    for name, table in zip(sizes, tables, strict=True):
        require_keys(table, all_keys, directory / name / "tokens.scp")
    strings = ConvertedTable(tables[0], lambda key, first: [first, *(table[key] for table in tables[1:])])
    return tuple(map(int, sizes.values())), strings

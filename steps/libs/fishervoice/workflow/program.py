"""Run a function as a program. Its signature is the command line, and its module's docstring begins the help."""

import inspect
import json
import logging
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

import fishervoice
from fishervoice.io.specifiers import parse_wspecifier
from fishervoice.options import Parser, format_settings
from fishervoice.utils.checksums import compute_file_crc, get_stat_fingerprint
from fishervoice.utils.errors import InputError
from fishervoice.utils.text import write_lines
from fishervoice.workflow.exits import exit_cleanly


def _run_with_metadata(main: Callable[..., int | None], parser: Parser) -> int | None:
    """Run `main`. Within a stage, also write the job's metadata: resolved options, warnings and archive checksums."""
    arguments = parser.parse_arguments(sys.argv[1:])
    warnings = list[object]()

    def collect_warning(record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING:
            warnings.append(getattr(record, "about", ([], "", record.getMessage())))
        return True

    logging.getLogger().addFilter(collect_warning)
    status = main(**arguments)
    if metadata_directory := os.environ.get("FISHERVOICE_NOTES"):
        options = format_settings({name: arguments[name] for name in inspect.getfullargspec(main).kwonlyargs})
        tables = (parse_wspecifier(argument).ark for argument in sys.argv if argument.startswith("ark,scp:"))
        archives = {get_stat_fingerprint(ark): compute_file_crc(ark) for ark in tables if os.path.isfile(ark)}
        metadata = {"program": parser.prog, "options": options, "warnings": warnings, "archives": archives}
        write_lines(os.path.join(metadata_directory, f"{os.urandom(8).hex()}.note"), [json.dumps(metadata)])
    return status


def run(main: Callable[..., int | None]) -> NoReturn:
    parser = Parser(main, os.path.basename(sys.argv[0]), sys.modules[main.__module__].__doc__)
    exit_cleanly(lambda: _run_with_metadata(main, parser), parser.prog)


def run_subcommand(name: str, description: str | None, commands: Sequence[Callable[..., int | None]]) -> NoReturn:
    """Run the one of `commands` that the first argument names."""
    commands_by_name = {command.__name__.replace("_", "-"): command for command in commands}

    def dispatch() -> int | None:
        command_name = sys.argv[1] if len(sys.argv) > 1 else "--help"
        if command_name == "--version":
            print(f"{name} {fishervoice.__version__}")
            return 0
        if command_name in ("-h", "--help"):
            print(f"usage: {name} COMMAND [--help] ...\n       {name} --version\n")
            print(f"{(description or '').strip()}\n\ncommands:")
            for title, command in commands_by_name.items():
                print(f"  {title:10}{(command.__doc__ or '').splitlines()[0]}")
            return 0 if len(sys.argv) > 1 else 1
        if command_name not in commands_by_name:
            raise InputError(f"unknown command '{command_name}'; choose from {', '.join(commands_by_name)}")
        command = commands_by_name[command_name]
        return command(
            **Parser(command, f"{name} {command_name}", inspect.getdoc(command)).parse_arguments(sys.argv[2:])
        )

    exit_cleanly(dispatch, name)

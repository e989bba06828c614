"""Recommends with a network that DSSTNE has trained, or converts it for an app."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

from .._errors import Error
from .._files import refuse_overwriting
from ._network import read_network
from ._predict import Files, Settings, count_room, predict
from ._text import list_parts, read_index

_EXIT_INTERRUPTED = 130
_EXAMPLES = """examples:
  %(prog)s predict -n gl.nc -i features_input -o features_output -r ratings -f ratings -s recs
  %(prog)s convert -n gl.nc -o features_output -k 10 -b 1 -s gl.mcb"""


def _count(text: str) -> int:
    if not text.isdigit() or not 0 < int(text) < 2**20:
        raise argparse.ArgumentTypeError(f"'{text}' is no whole number from 1 to a million")
    return int(text)


def _score_format(text: str) -> str:
    if not re.fullmatch(r"[-+ #0]*[0-9]{0,2}(\.[0-9]{0,2})?l?[eEfFgG]", text):
        raise argparse.ArgumentTypeError(f"'{text}' is no printf format of a float, such as 4.3f")
    return text


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m modelc.dsstne",
        description=__doc__,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("predict", help="write the best labels for each sample")
    convert = commands.add_parser("convert", help="write a bundle that takes CSR rows")

    def add_file(to: argparse.ArgumentParser, flag: str, text: str, *, needed: bool = True) -> None:
        to.add_argument(flag, type=Path, metavar="FILE", required=needed, help=text)

    for command in (run, convert):
        add_file(command, "-n", "the network, in NetCDF")
        add_file(command, "-o", "the index of the output's labels", needed=command is run)
        add_file(command, "-s", "the file to write")
        command.add_argument("-k", type=_count, default=100, help="labels for each sample (100)")
        command.add_argument("-b", type=_count, default=1024, help="samples in a batch (1024)")
    add_file(run, "-i", "the index of the input's features")
    add_file(run, "-r", "the samples")
    add_file(
        run,
        "-f",
        "for each sample, the labels to leave out or scale (its own features)",
        needed=False,
    )
    run.add_argument("-p", type=_score_format, default=".6f", help="the scores' format (.6f)")
    run.add_argument(
        "-t",
        choices=("indicator", "analog"),
        default="indicator",
        help="whether a listed feature counts as 1, or as its value (indicator)",
    )
    run.add_argument("-d", metavar="NAME", help="the data set's name, which is not needed")
    run.add_argument("--device", metavar="N|NAME", help="the device (the best GPU)")
    convert.add_argument("--target", action="append", metavar="NAME", help="as for modelc compile")
    convert.add_argument("--precision", choices=("fp32", "fp16"), help="as for modelc compile")
    return parser.parse_args()


def _run(given: argparse.Namespace) -> None:
    named = filter(None, (getattr(given, flag, None) for flag in "noirf"))
    profiles = [name.rpartition("@")[2] for name in getattr(given, "target", None) or []]
    refuse_overwriting(given.s, [*(part for path in named for part in list_parts(path)), *profiles])
    network = read_network(given.n)
    if given.command == "predict":
        files = Files(given.r, given.i, given.o, given.f, given.s)
        predict(
            network, files, Settings(given.k, given.b, given.t == "analog", given.p, given.device)
        )
        return
    width = network.output.width
    labels = max(read_index(given.o, width).values()) + 1 if given.o else width
    options = {"target": given.target, "precision": given.precision}
    room = count_room(network, given.b)
    network.compile(min(given.k, labels), given.b, labels, entries=room, **options).save(given.s)


def main() -> None:
    try:
        _run(_parse())
    except (Error, ModuleNotFoundError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(_EXIT_INTERRUPTED)


if __name__ == "__main__":
    main()

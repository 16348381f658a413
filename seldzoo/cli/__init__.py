"""The `seldzoo` command. Each subcommand is a module that imports its heavy needs when it runs."""

import ctypes
import gc
import importlib
import logging
import os
import platform
import signal
import sys
import warnings
from collections.abc import Sequence

import seldzoo
from seldzoo.cli.parsing import Parser, parse
from seldzoo.core.errors import UserError, needing_full_install, suggest

COMMANDS = {
    "fit": "fit",
    "crossval": "crossval",
    "test": "test",
    "compare": "compare",
    "predict": "predict",
    "stream": "stream",
    "calibrate": "calibrate",
    "export": "export",
    "score": "score",
    "simulate": "simulate",
    "import": "importing",
    "download": "download",
    "list": "listing",
    "check": "check",
    "cache": "cache",
}


def _parser() -> Parser:
    parser = Parser(prog="seldzoo", description=seldzoo.__doc__)
    parser.add_argument("--version", action="version", version=seldzoo.__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module_name in COMMANDS.items():
        module = importlib.import_module(f"seldzoo.cli.{module_name}")
        trees = getattr(module, "TREES", ())
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, add_help=not trees
        )
        if trees:
            command.add_argument("-h", "--help", action="store_true", help="show all options")
        command.set_defaults(run=module.run, parser=command, trees=trees)
        module.add_arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for a mistake of the user's."""
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        if not words[0].startswith("-") and words[0] not in COMMANDS:
            raise UserError(f"There is no command {words[0]!r}. {suggest(words[0], COMMANDS)}")
        arguments = parse(_parser(), words)
        with needing_full_install():
            if getattr(arguments, "help", False):
                from seldzoo.cli.help import print_help

                print_help(arguments)
                return 0
            return int(arguments.run(arguments) or 0)
    except UserError as error:
        print(f"seldzoo: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        sys.stdout = None  # type: ignore[assignment]
        return 141  # as if by SIGPIPE, which Windows does not have
    except OSError as error:
        print(
            f"seldzoo: {error.filename or 'Cannot write'}: {error.strerror or error}.",
            file=sys.stderr,
        )
        return 2
    except MemoryError:
        print("seldzoo: There is too little memory for this. Give less at once.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except SystemExit as stop:
        return int(stop.code or 0)


def run() -> None:
    """The console script."""
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    log = logging.getLogger("seldzoo")
    log.addHandler(logging.StreamHandler())
    ranks = (os.environ.get(name) for name in ("RANK", "LOCAL_RANK", "SLURM_PROCID"))
    is_first = next(filter(None, ranks), "0") == "0"
    log.setLevel(logging.INFO if is_first else logging.ERROR)
    log.propagate = False
    # Unwind, so that no partial file stays.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    tune_process()
    if sys.argv[1:2] in (["predict"], ["stream"]):
        # Their products are small, and idle BLAS threads would spin on the other cores.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        sys.exit(main())
    finally:
        gc.freeze()  # or the interpreter would walk all of torch's objects again as it ends


def tune_process() -> None:
    """What only a program may do to its own process, and no library to its host's."""
    # The many objects that importing torch makes all stay alive, so collecting them is futile.
    gc.set_threshold(200_000)
    if platform.libc_ver()[0] == "glibc":
        # Reuse large blocks, rather than fault in fresh pages for every activation. These are
        # malloc.h's M_TRIM_THRESHOLD, M_MMAP_MAX and M_ARENA_MAX.
        for setting, value in ((-1, 2**31 - 1), (-4, 0), (-8, 1)):
            ctypes.CDLL(None).mallopt(setting, value)
    # Lightning's tips are about choices made here. It adds no handlers if the root logger has one.
    logging.basicConfig(format="%(message)s")
    for name in ("lightning.pytorch", "lightning.fabric"):
        (errors := logging.StreamHandler()).setLevel(logging.ERROR)
        logging.getLogger(name).addHandler(errors)
        logging.getLogger(name).propagate = False

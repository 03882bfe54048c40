"""Delete the cached runs. Nothing else in the folder is touched."""

import argparse
from pathlib import Path

from pytest_sciscore.running import DEFAULT_CACHE, clear_cache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        type=Path,
        default=Path(DEFAULT_CACHE),
        help=f"the cache (default: {DEFAULT_CACHE})",
    )


def run(args: argparse.Namespace) -> int:
    if not args.folder.is_dir():
        print(f"there is no cache at {args.folder}")
        return 0
    clear_cache(args.folder)
    print(f"cleared {args.folder}")
    return 0

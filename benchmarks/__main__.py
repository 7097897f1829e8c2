"""Time pdlogit beside its peers, and print a Markdown table."""

import argparse
import sys
import traceback
import warnings
from contextlib import nullcontext
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from benchmarks import report
from benchmarks.timing import Case, Skip

SUITES = [suite.name for suite in iter_modules([str(Path(__file__).parent / "suites")])]


def arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suite", choices=SUITES)
    add("names", nargs="*", default=[], help="cases, such as roc, roc/large or '*/small'")
    add("--scale", type=float, default=1.0, help="multiplies the rows of the large cases")
    add("--seed", type=int, default=0)
    add("--budget", type=float, default=2.0, help="seconds to spend on each side (default: 2)")
    add("--no-peers", action="store_true", help="time pdlogit alone")
    add("--list", action="store_true", help="print the names of the cases")
    add("--vehicles", type=Path, default="../shared/data/vehicles.csv.gz", metavar="PATH")
    return parser


def matches(name, pattern):
    return fnmatch(name, pattern) or fnmatch(name, f"{pattern}/*")


def main():
    parser = arguments()
    options = parser.parse_intermixed_args()
    cases = import_module(f"benchmarks.suites.{options.suite}").CASES
    patterns = options.names or ["*"]
    if unknown := [p for p in patterns if not any(matches(name, p) for name in cases)]:
        parser.error(f"no case matches {unknown[0]!r}; see --list")
    names = [name for name in cases if any(matches(name, p) for p in patterns)]
    if options.list:
        print(*names, sep="\n")
        return 0
    warnings.showwarning = lambda *_: None  # Not a filter, which peers reset as they load.
    report.header()
    status = 0
    for name in names:
        try:
            built = cases[name](options)
            with nullcontext(built) if isinstance(built, Case) else built as case:
                report.row(name, case, *case.measure(options))
        except Skip as reason:
            report.line(case=name, notes=f"skipped: {reason}")
        except Exception as error:
            traceback.print_exc()
            report.line(case=name, notes=f"FAILED: {error!r:.80}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())

"""The Python side of `xtask bench-commands`. It is run as timer.cpp is."""

import functools
import sys
import time
from collections.abc import Callable
from pathlib import Path

import spirhone

flags = sys.argv[2].split()
files = [Path(name).read_bytes() for name in sys.argv[3:]]


@functools.cache
def prepared() -> spirhone.Prepared:
    return spirhone.Prepared(files[0], flags)


def verify() -> bytes:
    spirhone.verify(files[0], files[1])
    return b""


commands: dict[str, Callable[[], bytes]] = {
    "optimize": lambda: spirhone.optimize(files[0], flags),
    "link": lambda: spirhone.link(files, flags).modules[0],
    "variant": lambda: prepared().specialize({}, freeze_rest=True),
    "specialize": lambda: spirhone.specialize(files[0], {}, flags, freeze_rest=True),
    "preamble": lambda: spirhone.preamble(files[0], 7, 99, flags).shader,
    "verify": verify,
}
command = commands[sys.argv[1]]
for line in sys.stdin:
    start = time.thread_time_ns()
    for _ in range(int(line)):
        result = command()
    print(time.thread_time_ns() - start, len(result) // 4, flush=True)

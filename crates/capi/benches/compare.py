"""Times -O through C, C++ and Python against Rust, on each folder of .spv files that it is given.

All four come from one build. They take turns, so that each round's ratios see the same machine.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parents[2] / "target")).resolve() / "quick"
ROUNDS = 41
MOST_MODULES = 200

# Runs one round, and returns its nanoseconds and the words that came out.
Timer = Callable[[], tuple[int, int]]


def in_process(paths: list[Path]) -> Timer:
    import spirhone

    modules = [path.read_bytes() for path in paths]

    def run() -> tuple[int, int]:
        start = time.thread_time_ns()
        size = sum(len(spirhone.optimize(module, ("-O",))) for module in modules)
        return time.thread_time_ns() - start, size // 4

    return run


def in_child(*command: str | Path) -> Timer:
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run() -> tuple[int, int]:
        assert child.stdin and child.stdout
        print(file=child.stdin, flush=True)
        nanoseconds, words = child.stdout.readline().split()
        return int(nanoseconds), int(words)

    return run


def build(work: Path) -> None:
    packages = ["--package", "spirhone-capi", "--package", "spirhone-python"]
    cargo = ["cargo", "build", "--profile", "quick", *packages, "--lib", "--example", "timer"]
    subprocess.run(cargo, cwd=HERE, check=True)
    shutil.copy(BUILT / "libspirhone_python.so", work / "spirhone.abi3.so")
    flags = ["-std=c++17", "-O2", f"-I{HERE}/../include", f"-L{BUILT}", f"-Wl,-rpath,{BUILT}"]
    subprocess.run(["c++", HERE / "timer.cpp", *flags, "-lspirhone_c", "-o", work / "timer"], check=True)
    sys.path.insert(0, str(work))


def compare(folder: str, work: Path) -> None:
    paths = sorted(Path(folder).rglob("*.spv"))
    paths = paths[:: len(paths) // MOST_MODULES + 1]
    timers = {
        "Rust": in_child(BUILT / "examples/timer", *paths),
        "C": in_child(work / "timer", "C", *paths),
        "C++": in_child(work / "timer", "C++", *paths),
        "Python": in_process(paths),
    }
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(ROUNDS)]
    assert len({words for _, words in rounds[0].values()}) == 1, "the results differ"
    size = statistics.mean(path.stat().st_size for path in paths)
    each = statistics.median(one["Rust"][0] for one in rounds) / len(paths) / 1000
    print(f"{folder}: {len(paths)} modules of {size:.0f} bytes on average, {each:.0f} us each in Rust")
    for name in list(timers)[1:]:
        print(f"  {name:8}{statistics.median(one[name][0] / one['Rust'][0] for one in rounds):.3f}")


with tempfile.TemporaryDirectory() as work:
    build(Path(work))
    for folder in sys.argv[1:]:
        compare(folder, Path(work))

import json
import struct
import sys
import threading
import time
from array import array
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import spirhone

EXAMPLES = Path(__file__).parents[3] / "examples"
BLUR, VERTEX, FRAGMENT = (
    spirhone.optimize((EXAMPLES / f"{name}.spvasm").read_bytes(), [])
    for name in ("blur.frag", "fog.vert", "fog.frag")
)


def test_flags_apply_and_default_to_performance():
    optimized = spirhone.optimize(BLUR)
    assert len(spirhone.optimize(BLUR, ["-O", "--strip-debug"])) < len(optimized) < len(BLUR)
    assert spirhone.optimize(bytearray(BLUR), flags=("-O",)) == optimized


def test_reads_the_other_byte_order():
    words = array("I", BLUR)
    words.byteswap()
    assert spirhone.optimize(words.tobytes()) == spirhone.optimize(BLUR)


@pytest.mark.parametrize(
    ("data", "flags", "kind", "message"),
    [
        (BLUR, ["--nonsense"], spirhone.FlagError, "--nonsense"),
        (BLUR[:-3], [], spirhone.InvalidModuleError, "truncated"),
        (BLUR[:-4], [], spirhone.InvalidModuleError, "word"),
        (b"#version 450", [], spirhone.InvalidModuleError, "GLSL"),
        (BLUR, "-O", TypeError, "str"),
        ("blur.spv", [], TypeError, "bytes"),
    ],
    ids=["flag", "bytes", "words", "source", "one string of flags", "path"],
)
def test_errors_name_their_cause(data, flags, kind, message):
    expected = spirhone.optimize(BLUR)
    with pytest.raises(kind, match=message):
        spirhone.optimize(data, flags)
    assert spirhone.optimize(BLUR) == expected


def test_an_unknown_opcode_is_a_warning_unless_the_module_must_change():
    future = BLUR[:28] + struct.pack("<HH", 0xFFF0, 1) + BLUR[28:]
    with pytest.warns(spirhone.OptimizerWarning, match="copied unchanged"):
        assert spirhone.optimize(future) == future
    with pytest.raises(spirhone.UnsupportedError):
        spirhone.optimize(future, ["--strip-debug"])


def test_reports_go_to_standard_error(capsys):
    spirhone.optimize(BLUR, ["-O", "--time-report"])
    assert "simplify" in capsys.readouterr().err


def test_link():
    linked = spirhone.link([FRAGMENT, VERTEX], ["--verify"])
    outputs = linked.report()[0]["outputs"]
    assert outputs["after"]["locations"] < outputs["before"]["locations"] == 7
    assert spirhone.link([FRAGMENT, VERTEX], pipelines=[[(1, "main"), 0]]).modules == linked.modules
    with pytest.raises(IndexError):
        linked.report(1)
    with pytest.raises(spirhone.RefusedError, match="two vertex shaders"):
        spirhone.link([VERTEX, VERTEX])
    with pytest.raises(spirhone.InvalidModuleError, match="module 1"):
        spirhone.link([VERTEX, FRAGMENT[:-4]])


def test_specialize_and_verify():
    values = {"TAPS": 3, 1: False, "GAMMA": 1.5}
    variant = spirhone.specialize(BLUR, values)
    assert spirhone.verify(BLUR, variant, values=values)
    comparison = spirhone.verify(BLUR, variant, default_spec_constants=True)
    assert not comparison and comparison.verdict == "different" and json.loads(comparison.inputs)
    with pytest.raises(spirhone.RefusedError, match="TAPS"):
        spirhone.specialize(BLUR, {"TAPS": 0.5})
    with pytest.raises(TypeError, match="None"):
        spirhone.specialize(BLUR, {"TAPS": None})


def test_threads_share_a_prepared_module():
    prepared = spirhone.Prepared(BLUR)
    constants = [(it.id, it.name, it.type, it.default) for it in prepared.constants]
    assert constants[:2] == [(0, "TAPS", "i32", 5), (1, "VIGNETTE", "bool", True)]
    with ThreadPoolExecutor(4) as pool:
        variants = pool.map(lambda taps: prepared.specialize({0: taps}, freeze_rest=True), range(16))
    assert list(variants) == [spirhone.specialize(BLUR, {0: str(n)}, freeze_rest=True) for n in range(16)]


def test_preamble():
    split = spirhone.preamble(BLUR, 0, 7)
    assert split.manifest["block"]["binding"] == 7
    filler = spirhone.Filler(split.compute, {"TAPS": 4, "GAMMA": 2})
    assert 2 ** (10 / 2) / 4 in array("f", filler.fill([struct.pack("<8f", 1, 1, 1, 1, 0, 1, 10, 1)]))
    assert spirhone.preamble(FRAGMENT, 0, 7).compute is None
    with pytest.raises(spirhone.RefusedError, match="0:0"):
        spirhone.preamble(BLUR, 0, 0)


@pytest.mark.parametrize(
    "job",
    [
        lambda: spirhone.optimize(BLUR),
        lambda: spirhone.link([VERTEX, FRAGMENT]),
        lambda: spirhone.specialize(BLUR, {}),
        lambda: spirhone.preamble(BLUR, 0, 7),
        lambda: spirhone.verify(BLUR, BLUR),
    ],
)
def test_other_threads_run_during_a_job(job):
    # With so long an interval, the other thread gets the GIL only if the job gives it up.
    interval = sys.getswitchinterval()
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    other.start()
    sys.setswitchinterval(1000)
    try:
        go.set()
        deadline = time.monotonic() + 20
        while not ran and time.monotonic() < deadline:
            job()
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()

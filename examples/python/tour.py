"""Does each of Spirhone's jobs on the example shaders."""

import struct
from pathlib import Path

import spirhone


def shader(name: str) -> bytes:
    """Spirhone reads assembly text as well as binaries."""
    return (Path(__file__).parent.parent / f"{name}.spvasm").read_bytes()


blur = shader("blur.frag")
optimized = spirhone.optimize(blur, ["-O", "--strip-debug"])
print(f"optimize: {len(optimized)} bytes")
print(f"verify: {spirhone.verify(blur, optimized)}")

prepared = spirhone.Prepared(blur)
for taps in (1, 9):
    variant = prepared.specialize({"TAPS": taps}, freeze_rest=True)
    print(f"specialize: {len(variant)} bytes for TAPS={taps}")

split = spirhone.preamble(blur, set=0, binding=7)
if split.compute is not None:
    push_constants = struct.pack("<8f", 640, 480, 1 / 640, 1 / 480, 0.5, 2, 1, 0.3)
    print(f"preamble: a block of {len(spirhone.Filler(split.compute).fill([push_constants]))} bytes")

outputs = spirhone.link([shader("fog.vert"), shader("fog.frag")]).report()[0]["outputs"]
print(f"link: {outputs['after']['locations']} locations, from {outputs['before']['locations']}")

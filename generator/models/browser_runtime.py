"""Whether the browser can open a graph. Its ONNX runtime is another release than Python's, with fewer operators."""

import base64
import gzip
import json
from contextlib import closing

from generator.javascript import new_engine
from generator.models.complaints import NoCopy
from generator.resources import TEMPLATES


def check_in_browser(graph: bytes) -> None:
    """Tries a graph that was written elsewhere in the very runtime that the site carries."""
    packed, runtime, trial = (
        (TEMPLATES / name).read_text("utf-8")
        for name in ("vendor/onnxruntime-wasm.js", "vendor/onnxruntime.js", "try-model.js")
    )
    wasm = json.loads(packed[packed.index("{") : packed.rindex("}") + 1])
    binary = gzip.decompress(base64.b64decode(wasm["gzippedBinary"]))
    # A bare engine has no modules, so the loader becomes a plain script, and `import` a function that returns it.
    loader = wasm["loader"].partition("export default")[0].replace("import.meta.url", '""')
    with closing(new_engine()) as engine:
        opens = engine.eval("\n;".join([trial, loader, runtime.replace("await import(", "await loader("), "opens"]))
        if not opens(base64.b64encode(graph).decode(), base64.b64encode(binary).decode()).get():
            raise NoCopy("The model needs an operator or a version of ONNX that the runtime for browsers lacks.")

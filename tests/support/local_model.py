"""A real language model on loopback: the smallest SmolLM2, served by llama.cpp."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.project import until
from support.tools import TOOLS, conda_tool, pip_tool

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

_CONVERTER = "gguf==0.19.0 huggingface_hub ml_dtypes safetensors"


def weights():
    file = TOOLS / "smollm2-135m-q8.gguf"
    if not file.exists():
        script = Path(__file__).with_name("llama_gguf.py")
        subprocess.run([pip_tool(_CONVERTER, "python"), "-P", script, MODEL, file], check=True)
    return file


@contextmanager
def served(folder):
    """The `base_url` of a server with one thread and greedy sampling."""
    command = [conda_tool("llama.cpp * cpu*", "llama-server"), "--model", weights(), "--host", "127.0.0.1"]
    command += ["--port", "0", "--threads", "1", "--parallel", "1", "--ctx-size", "8192", "--jinja"]
    command += ["--temp", "0", "--repeat-penalty", "1.2"]
    # This build converts half-precision numbers in software, which makes a long prompt several times slower.
    command += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"]
    log = folder / "llama-server.log"

    def address():
        assert server.poll() is None, log.read_text()
        return re.search(r"listening on (http://\S+)", log.read_text(errors="replace"))

    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            yield until(address)[1] + "/v1"
        finally:
            server.kill()

import os
import subprocess
import sys
import textwrap
from pathlib import Path


def run(*arguments):
    """Runs a new interpreter, and returns what it prints."""
    done = subprocess.run(
        [sys.executable, *arguments],
        capture_output=True,
        text=True,
        timeout=300,
        cwd=Path(__file__).parents[1],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"},
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_python(code, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(textwrap.dedent(code))
    return run(script)


def run_ranks(*arguments, count=2):
    """Runs `torchrun` on loopback."""
    meeting = (
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    )
    return run(
        "-m", "torch.distributed.run", *meeting, f"--nproc-per-node={count}", *arguments
    )

import subprocess
import sys
import textwrap


def run_python(code, tmp_path):
    """Runs a script in a new interpreter, and returns what it prints."""
    script = tmp_path / "script.py"
    script.write_text(textwrap.dedent(code))
    done = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, timeout=180
    )
    assert done.returncode == 0, done.stderr
    return done.stdout

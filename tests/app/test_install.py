"""The installed package, in a clean environment outside the checkout."""

import os
import sys

import pytest

from helpers import ROOT, read_results, run_command, skip_unavailable, synthesize_samples, write_audio


@pytest.mark.long
def test_package_runs_from_wheel_and_from_git_url(synthetic_corpus, tmp_path):
    if not (ROOT / ".git").exists():
        skip_unavailable("this is not a git checkout")
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("FISHERVOICE", "PYTHONPATH"))}
    clean["PATH"] = os.pathsep.join(part for part in clean["PATH"].split(os.pathsep) if not part.startswith(str(ROOT)))
    run_command(sys.executable, "-m", "venv", "env")
    pip = tmp_path / "env/bin/pip"
    command = tmp_path / "env/bin/fishervoice"
    run_command(pip, "wheel", "--no-deps", "--wheel-dir", "wheels", ROOT, env=clean)
    audio = write_audio(tmp_path / "a.wav", synthesize_samples())
    for number, source in enumerate([*tmp_path.glob("wheels/*.whl"), f"git+{ROOT.as_uri()}"]):
        run_command(pip, "install", "--constraint", ROOT / "constraints.txt", source, env=clean)
        assert "\tsame\t" in run_command(command, "verify", "--enroll", audio, "--test", audio, env=clean).stdout
        run_command(command, "new", "quickstart", f"my copy {number}", env=clean)
        run_command(f"my copy {number}/run.sh", "--corpus", synthetic_corpus, "--systems", "fishervoice", env=clean)
        assert read_results(f"my copy {number}")["fishervoice", "2", "accuracy"] > 70
        assert not list(tmp_path.rglob(".venv"))
        run_command(pip, "uninstall", "--yes", "fishervoice", env=clean)

"""A copy of the project's own dvc.yaml and conf/, with training made tiny."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.graphs.programs import write_workload

ROOT = Path(__file__).parents[2]
TRIPS = [2, 30] * 10
_FILES = ("dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore", "workloads/README.md")
_TINY = {
    "label": {"generated_kernels": 2, "designs_per_kernel": 1, "designs_per_workload": 1},
    "train": {"epochs": 2, "steps_per_epoch": 3, "programs_per_batch": 2, "accelerator": "cpu"},
    "calibration": {"anchors": 20, "partners": 4, "rounds": 1, "seeds": 2},
    "validation": {"seeds": 2},
    "evaluation": {"seeds": 2, "rivals": ["exact"], "rival_seeds": 1, "reports": ["test"]},
    "study": {"seeds": 2},
}


def write_program(directory, body, binary_version=75, surprise=0):
    """Launches take 50 cycles a trip in truth, and the 19th takes `surprise` more."""
    write_workload(directory, [(body, trips) for trips in TRIPS], binary_version=binary_version)
    rows = [f"{launch},{50 * trips + surprise * (launch == 19)}\n" for launch, trips in enumerate(TRIPS, 1)]
    directory.with_name(f"{directory.name}.truth.csv").write_text("launch,cycles\n" + "".join(rows))


def copy_conf(root, workloads):
    shutil.copytree(ROOT / "conf", root / "conf")
    (root / "conf/workloads/corpus.yaml").write_text(yaml.safe_dump(workloads))
    config = yaml.safe_load((root / "conf/config.yaml").read_text())
    for section, changes in _TINY.items():
        config[section] = config.get(section, {}) | changes
    (root / "conf/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


class Project:
    """Commands run as a user's would: in their own processes, with this Python's programs on the path."""

    def __init__(self, root):
        self.root = root
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("MLFLOW_TRACKING", "DVC_"))
        }
        self.environment |= {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "DVC_NO_ANALYTICS": "1",
            "PYTHONDONTWRITEBYTECODE": "",  # or each stage would compile the sources anew
            "DVC_SITE_CACHE_DIR": str(root.with_name("dvc-site-cache")),
        }

    def copy_sources(self):
        for name in ("make", "models", "src"):
            shutil.copytree(
                ROOT / name, self.root / name, ignore=shutil.ignore_patterns("__pycache__", "*.so")
            )
        for name in _FILES:
            (self.root / name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, self.root / name)
        (self.root / "bundled").symlink_to("data")

    def run(self, command, status=0):
        done = subprocess.run(
            command, shell=True, cwd=self.root, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    def commit(self):
        self.run("git add . && git -c user.name=test -c user.email=test@example.org commit -qm work")
        return self.run("git rev-parse HEAD").strip()

    def stages(self, command):
        return re.findall(r"Running stage '(.+)'", self.run(command))

    def table(self, path):
        return list(csv.DictReader((self.root / path).read_text().splitlines()))

"""Real Rays, each in a network namespace that holds nothing but loopback."""

import json
import shutil
import site
import subprocess
import sys
from functools import cache
from pathlib import Path

import jsonschema
import pytest
import yaml
from backends.workloads import PATIENCE, TESTS, started

ray = pytest.importorskip("ray")

# A Ray that is not private reads this as it is imported.
CLUSTER_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


@cache
def unshare():
    for flags in ("-n", "-rn") if shutil.which("unshare") else ():
        if subprocess.run(["unshare", flags, "true"], capture_output=True).returncode == 0:
            return "unshare", flags
    pytest.skip("this system gives no network namespace")


def passes(scenario, folder, variables):
    command = *unshare(), sys.executable, TESTS / "backends/ray_scenarios.py", scenario
    home = {"HOME": str(folder), "PYTHONUSERBASE": site.getuserbase()}
    with started(*command, cwd=folder, env=variables | home) as process:
        return process.wait(2 * PATIENCE) == 0


def test_a_private_ray_runs_a_users_script_keeps_to_loopback_and_leaves_no_trace(tmp_path):
    assert passes("private", tmp_path, {})


def test_a_cluster_is_joined_outlives_a_node_and_is_left_running(tmp_path):
    assert passes("node_dies", tmp_path, CLUSTER_ON_LOOPBACK)


def test_a_submitted_job_joins_its_cluster(tmp_path):
    assert passes("job", tmp_path, CLUSTER_ON_LOOPBACK)


def test_the_cluster_file_fits_rays_schema_and_overrides_its_unsafe_defaults():
    cluster = yaml.safe_load((TESTS.parent / "cluster.yaml").read_text())
    jsonschema.validate(cluster, json.loads((Path(ray.__file__).parent / "autoscaler/ray-schema.json").read_text()))
    assert "--dashboard-host=127.0.0.1" in cluster["head_start_ray_commands"][-1]
    assert "--autoscaling-config" in cluster["head_start_ray_commands"][-1]
    assert cluster["auth_mode"] == "token"
    (wheels,) = cluster["file_mounts"]
    assert any(f"{wheels}/tokenwalk-" in command for command in cluster["setup_commands"])

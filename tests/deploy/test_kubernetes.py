"""The manifests fit Kubernetes' schemas, and the daemon does what they expect of it."""

import os
import re
import subprocess
import urllib.request

import pytest
import yaml

from deployed import ROOT, assert_serves, need, run, running

MANIFESTS = ROOT / "deploy/kubernetes/gpu-topkd.yaml"
DEPLOYMENT, SERVICE = yaml.safe_load_all(MANIFESTS.read_text())
(CONTAINER,) = DEPLOYMENT["spec"]["template"]["spec"]["containers"]


@pytest.fixture
def command(prefix, tmp_path):
    """The container's, moved to free ports on loopback and to a token file of our own."""
    (tmp_path / "tokens").write_text("secret\n")
    (mount,) = CONTAINER["volumeMounts"]
    arguments = [re.sub(r"tcp:.*", "tcp:127.0.0.1:0", argument) for argument in CONTAINER["args"]]
    arguments = [argument.replace(mount["mountPath"], str(tmp_path)) for argument in arguments]
    return [prefix / "bin" / CONTAINER["command"][0], *arguments]


def test_they_fit_the_schemas():
    need("kubernetes-validate")
    assert run("kubernetes-validate", "--strict", MANIFESTS).count("passed") == 2


def test_ports_are_those_of_the_daemon():
    ports = {port["name"]: port["containerPort"] for port in CONTAINER["ports"]}
    assert f"--listen=tcp:0.0.0.0:{ports[SERVICE['spec']['ports'][0]['targetPort']]}" in CONTAINER["args"]
    assert f"--metrics=tcp:0.0.0.0:{ports['metrics']}" in CONTAINER["args"]


def test_the_image_is_of_this_release(prefix):
    assert CONTAINER["image"].split(":")[1] in run(prefix / "bin/gpu-topkd", "--version")


def test_without_its_gpu_the_pod_fails(command):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    ended = subprocess.run(command, env=environment, text=True, capture_output=True, timeout=60)
    assert ended.returncode == 1
    assert "--backend gpu" in ended.stderr


def test_the_probes_and_the_token_work(prefix, command):
    with running(*command, "--backend=cpu", "--drain-delay=0") as log:
        assert_serves(prefix, re.search(r"listening on (tcp:[\d.:]+)", log)[1], GPU_TOPK_TOKEN="secret")
        metrics = re.search(r"metrics on tcp:([\d.:]+)", log)[1]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            with direct.open(f"http://{metrics}{CONTAINER[probe]['httpGet']['path']}", timeout=60) as reply:
                assert reply.status == 200

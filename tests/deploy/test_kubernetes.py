"""The manifests fit Kubernetes' schemas, and the daemon does what they expect of it."""

import os
import re
import subprocess
import urllib.request

import pytest
import yaml

from deployed import ROOT, assert_serves, need, run, running


@pytest.fixture(params=["gpu-topkd.yaml", "collections.yaml"])
def manifests(request):
    return ROOT / "deploy/kubernetes" / request.param


@pytest.fixture
def container(manifests):
    workload, _ = yaml.safe_load_all(manifests.read_text())
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    return container


@pytest.fixture
def command(prefix, container, tmp_path):
    """The container's, moved to free ports on loopback and to a folder of our own for its volumes."""
    (tmp_path / "tokens").write_text("secret\n")
    (tmp_path / "read-tokens").write_text("another\n")
    mounts = "|".join(mount["mountPath"] for mount in container["volumeMounts"])
    arguments = [re.sub(r"tcp:.*", "tcp:127.0.0.1:0", argument) for argument in container["args"]]
    arguments = [re.sub(f"=({mounts})/", f"={tmp_path}/", argument) for argument in arguments]
    assert all(str(tmp_path) in argument for argument in arguments if "=/" in argument)
    return [prefix / "bin" / container["command"][0], *arguments]


def test_they_fit_the_schemas(manifests):
    need("kubernetes-validate")
    assert run("kubernetes-validate", "--strict", manifests).count("passed") == 2


def test_the_service_leads_to_the_daemon(manifests, container):
    workload, service = yaml.safe_load_all(manifests.read_text())
    assert service["spec"]["selector"] == workload["spec"]["template"]["metadata"]["labels"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert f"--listen=tcp:0.0.0.0:{ports[service['spec']['ports'][0]['targetPort']]}" in container["args"]
    assert f"--metrics=tcp:0.0.0.0:{ports['metrics']}" in container["args"]


def test_only_a_lone_daemon_with_a_volume_takes_writes(manifests, container):
    workload, _ = yaml.safe_load_all(manifests.read_text())
    if "--read-only" not in container["args"]:
        assert workload["spec"]["replicas"] == 1
        (claim,) = workload["spec"]["volumeClaimTemplates"]
        (mount,) = (
            mount for mount in container["volumeMounts"] if mount["name"] == claim["metadata"]["name"]
        )
        assert f"--data-dir={mount['mountPath']}/collections" in container["args"]
        for probe in ("startupProbe", "livenessProbe"):  # these kill, and a load may take any time
            assert container[probe]["httpGet"]["path"] == "/healthz"


def test_the_image_is_of_this_release(prefix, container):
    assert container["image"].split(":")[1] in run(prefix / "bin/gpu-topkd", "--version")


def test_without_its_gpu_the_pod_fails(command):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    ended = subprocess.run(command, env=environment, text=True, capture_output=True, timeout=60)
    assert ended.returncode == 1
    assert "--backend gpu" in ended.stderr


def test_the_probes_and_the_token_work(prefix, container, command):
    with running(*command, "--backend=cpu", "--drain-delay=0") as log:
        assert_serves(prefix, re.search(r"listening on (tcp:[\d.:]+)", log)[1], GPU_TOPK_TOKEN="secret")
        metrics = re.search(r"metrics on tcp:([\d.:]+)", log)[1]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            with direct.open(f"http://{metrics}{container[probe]['httpGet']['path']}", timeout=60) as reply:
                assert reply.status == 200

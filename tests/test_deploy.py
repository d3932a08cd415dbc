"""What can be known about the container files without a container engine."""

import os
import re
import subprocess
import sys
import time

import pytest
import yaml

from harness import REPO, eventually, keyed, run
from rumorwatch.cli.workers import worker
from streams import HOUR, post

DEPLOY = REPO / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
STOPS_WITHIN_S = 15


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


SERVICES = load("compose.yaml")["services"]
KUSTOMIZATION = load("kubernetes/kustomization.yaml")
STATEFUL_SET = load("kubernetes/stateful-set.yaml")["spec"]
TEMPLATE = STATEFUL_SET["template"]
POD = TEMPLATE["spec"]
(CONTAINER,) = POD["containers"]
IMAGE_SETTINGS = dict(re.findall(r"(RUMORWATCH_\w+)=(\S+)", DOCKERFILE))
POD_SETTINGS = dict(literal.split("=", 1) for literal in KUSTOMIZATION["configMapGenerator"][0]["literals"])


@pytest.mark.parametrize("settings", [SERVICES["worker"]["environment"], POD_SETTINGS], ids=["compose", "kubernetes"])
def test_each_setting_reaches_an_option_of_the_worker(settings, monkeypatch):
    settings = IMAGE_SETTINGS | settings
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    context = worker.make_context("worker", [])
    taken = [
        str(value) for name, value in context.params.items() if context.get_parameter_source(name).name == "ENVIRONMENT"
    ]
    assert sorted(taken) == sorted(settings.values())


def test_all_files_agree_on_the_workers_port():
    ports = [
        *map(int, re.findall(r"(?:EXPOSE|'127.0.0.1',) (\d+)", DOCKERFILE)),
        CONTAINER["ports"][0]["containerPort"],
        load("kubernetes/service.yaml")["spec"]["ports"][0]["port"],
        load("prometheus/prometheus.yml")["scrape_configs"][0]["dns_sd_configs"][0]["port"],
    ]
    assert ports == [worker.make_context("worker", ["--broker", "kafka:9092"]).params["port"]] * 5


def test_the_build_is_given_exactly_the_files_that_it_copies():
    copied = {name for line in re.findall(r"^COPY (?!--)(.*)", DOCKERFILE, re.MULTILINE) for name in line.split()[:-1]}
    assert copied == set(re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE))
    assert all((REPO / name).exists() for name in copied)


@pytest.mark.slow
def test_the_script_that_compiles_for_the_image_runs():
    subprocess.run([sys.executable, DEPLOY / "precompile.py"], check=True)


def test_workers_run_as_the_images_user_on_a_read_only_root():
    (user,) = re.findall(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)
    assert POD["securityContext"]["runAsUser"] == int(user) != 0
    assert CONTAINER["securityContext"]["readOnlyRootFilesystem"]
    assert SERVICES["worker"]["read_only"]


def test_the_images_state_folder_is_a_volume_that_its_user_owns():
    folder, (user,) = IMAGE_SETTINGS["RUMORWATCH_STATE"], re.findall(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)
    # Docker discards what a build does to a folder after its VOLUME line.
    assert re.search(rf"install -d -o {user} [^\n]* {folder}\n.*\nVOLUME {folder}\n", DOCKERFILE, re.DOTALL)


def test_compose_keeps_the_state_in_a_named_volume():
    sources = {target: source for source, target in (one.split(":") for one in SERVICES["worker"]["volumes"])}
    assert sources[IMAGE_SETTINGS["RUMORWATCH_STATE"]] in load("compose.yaml")["volumes"]


def test_each_pod_keeps_the_state_in_a_claim_that_it_can_write():
    (claim,) = STATEFUL_SET["volumeClaimTemplates"]
    mount = {"name": claim["metadata"]["name"], "mountPath": IMAGE_SETTINGS["RUMORWATCH_STATE"]}
    assert mount in CONTAINER["volumeMounts"]
    assert POD["securityContext"]["fsGroup"] == POD["securityContext"]["runAsGroup"]
    assert STATEFUL_SET["serviceName"] == load("kubernetes/service.yaml")["metadata"]["name"]


def test_a_worker_that_is_not_ready_is_neither_restarted_nor_waited_for():
    assert {CONTAINER[probe]["httpGet"]["path"] for probe in ("startupProbe", "livenessProbe")} == {"/healthz"}
    assert STATEFUL_SET["podManagementPolicy"] == "Parallel"


def test_workers_have_time_to_hand_their_partitions_over():
    assert POD["terminationGracePeriodSeconds"] > STOPS_WITHIN_S
    assert int(SERVICES["worker"]["stop_grace_period"].removesuffix("s")) > STOPS_WITHIN_S


def test_compose_listens_on_loopback_and_has_no_default_password():
    assert all(port.startswith("127.0.0.1:") for service in SERVICES.values() for port in service.get("ports", ()))
    assert re.fullmatch(r"\$\{\w+:\?.+\}", SERVICES["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD"])


def test_compose_mounts_files_that_exist():
    sources = [volume.split(":")[0] for service in SERVICES.values() for volume in service.get("volumes", ())]
    assert all((DEPLOY / source).exists() for source in sources if source.startswith("."))


def test_no_service_of_kubernetes_can_set_an_option():
    assert POD["enableServiceLinks"] is False


def test_the_password_is_a_file_of_a_secret():
    secrets = {volume["name"] for volume in POD["volumes"] if "secret" in volume}
    files = [f"{mount['mountPath']}/password" for mount in CONTAINER["volumeMounts"] if mount["name"] in secrets]
    assert files == [POD_SETTINGS["RUMORWATCH_SASL_PASSWORD_FILE"]]


def test_every_manifest_is_applied_and_selects_the_workers():
    names = {path.name for path in (DEPLOY / "kubernetes").iterdir()} - {"kustomization.yaml"}
    assert set(KUSTOMIZATION["resources"]) == names
    for name in names:
        selector = load(f"kubernetes/{name}")["spec"]["selector"]
        assert selector.get("matchLabels", selector) == TEMPLATE["metadata"]["labels"]


def test_a_worker_scores_without_the_packages_that_the_image_leaves_out(cluster, unseen, tmp_path):
    (excluded,) = re.findall(r"printf '%s.n' (.*) > excluded.txt", DOCKERFILE)
    for name in excluded.split():
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    cluster.model = None
    cluster.start(env=env)
    cluster.send(keyed([post("c", time.time() - 2 * HOUR, text="The bridge is closed")]))
    assert eventually(cluster.scores)[0]["cascade"] == "c"
    refused = run("explain", unseen, "--cascade", "sim2-0", status=1, env=os.environ | env)
    assert "needs the package matplotlib" in refused.stderr

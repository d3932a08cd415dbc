"""A cluster of three nodes that takes TLS and SASL, and gives each user only the rights that the manual lists."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ConfigResource,
    ResourcePattern,
    ResourceType,
    UserScramCredentialUpsertion,
)

from consoles import Console
from harness import Cluster, Node, eventually, free_ports, keyed, run
from rumorwatch import api
from rumorwatch.api import follow_scores
from rumorwatch.stream.clients.admin import connect
from rumorwatch.stream.topics import Topics
from streams import HOUR, post

PASSWORD = "s3cret-Pa55"
RIGHTS = {
    "TOPIC": ["CREATE", "READ", "WRITE", "DELETE", "DESCRIBE_CONFIGS"],
    "GROUP": ["READ"],
    "TRANSACTIONAL_ID": ["WRITE"],
}


def certificate(folder, name):
    """Writes a self-signed certificate, which also serves as its own authority."""
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "keyUsage=digitalSignature,keyCertSign"]
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}", *extensions]
    subprocess.run([*request, "-keyout", key, "-out", cert], check=True, capture_output=True)
    (folder / f"{name}.pem").write_text(key.read_text() + cert.read_text())


def properties(node, first, number, ports, folder):
    listeners = {"PLAINTEXT": node.port, **ports} | ({"CONTROLLER": node.controller_port} if node is first else {})
    module = "org.apache.kafka.common.security"
    return f"""
node.id={number}
process.roles={"broker,controller" if node is first else "broker"}
controller.quorum.voters=1@127.0.0.1:{first.controller_port}
listeners={",".join(f"{name}://127.0.0.1:{port}" for name, port in listeners.items())}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location={folder}/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location={folder}/client.crt
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl.plain.sasl.jaas.config={module}.plain.PlainLoginModule required user_ann="{PASSWORD}";
listener.name.sasl.scram-sha-256.sasl.jaas.config={module}.scram.ScramLoginModule required;
listener.name.sasl.scram-sha-512.sasl.jaas.config={module}.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
"""


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """Starts the cluster. Gives the folder of its certificates, and an address for each listener."""
    folder = tmp_path_factory.mktemp("secured")
    for name in ("broker", "client"):
        certificate(folder, name)
    with ExitStack() as stack:
        nodes = []
        for number in (1, 2, 3):
            nodes.append(node := Node(folder / f"node-{number}"))
            ports = dict(zip(["SSL", "SASL"], free_ports(2), strict=True))
            node.properties = properties(node, nodes[0], number, ports, folder)
            stack.enter_context(node)
        with closing(KafkaAdminClient(bootstrap_servers=node.address)) as admin:
            for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
                admin.alter_user_scram_credentials([UserScramCredentialUpsertion("ann", mechanism, PASSWORD)])
            for kind, operations in RIGHTS.items():
                pattern = ResourcePattern(ResourceType[kind], "test-", ACLResourcePatternType.PREFIXED)
                users, allow = ("User:ann", "User:CN=client"), ACLPermissionType.ALLOW
                admin.create_acls([ACL(u, "*", ACLOperation[o], allow, pattern) for u in users for o in operations])
        yield folder, {name: f"127.0.0.1:{port}" for name, port in (ports | {"PLAINTEXT": node.port}).items()}


@pytest.mark.broker
def test_every_kind_of_authentication_works_with_the_listed_rights_and_shows_no_secret(
    secured, model, simulated, tmp_path
):
    folder, addresses = secured
    (tmp_path / "password").write_text(f"{PASSWORD}\r\n")
    ca = ["--tls-ca", folder / "broker.crt"]
    sasl = ["--broker", addresses["SASL"], *ca, "--sasl-username", "ann", "--sasl-mechanism"]
    from_file = ["--sasl-password-file", tmp_path / "password"]
    mutual = [
        "--broker",
        addresses["SSL"],
        *ca,
        "--tls-cert",
        folder / "client.crt",
        "--tls-key",
        folder / "client.key",
    ]
    with Cluster(addresses["PLAINTEXT"], model, tmp_path) as cluster:
        cluster.launch(*sasl, "plain", env={"RUMORWATCH_SASL_PASSWORD": PASSWORD})
        cluster.launch(*sasl, "SCRAM-SHA-512", *from_file)
        cluster.start(1, *mutual)
        cluster.send(keyed(post(number, time.time() - 2 * HOUR) for number in range(40)))
        eventually(lambda: len(cluster.scores()) == 40)
        broker = api.Broker(addresses["SASL"], None, ca[1], None, None, "SCRAM-SHA-256", "ann", PASSWORD)
        assert api.provisional(7, broker, cluster.topics.prefix).size == 1
        assert len(list(follow_scores(broker, cluster.topics.prefix, idle_timeout_s=0))) == 40
        with Console(
            tmp_path, *sasl, "plain", *from_file, "--prefix", cluster.topics.prefix, "--model", model
        ) as console:
            eventually(lambda: len(console.get("queue", grouped=False)["rows"]) == 40)
            console.post("review", cascades=["7"], label="false")
            assert [record.key for record in eventually(lambda: cluster.read(cluster.topics.labels))] == [b"7"]
            assert PASSWORD not in console.log.read_text() + console.request("api/status")[2]
        for worker in cluster.workers:
            assert worker.total("scores_total")
            assert PASSWORD not in worker.log.read_text() + worker.get("/metrics")[1] + repr(broker)
            assert "WARNING" not in worker.log.read_text()

        with closing(KafkaAdminClient(bootstrap_servers=cluster.broker)) as admin:
            topics = admin.describe_topics(list(cluster.topics.configs))
            settings = admin.describe_configs([ConfigResource("topic", cluster.topics.state)])
        assert {len(partition["replica_nodes"]) for topic in topics for partition in topic["partitions"]} == {3}
        assert settings["topic"][cluster.topics.state]["min.insync.replicas"]["value"] == "2"
    replayed = run("replay", simulated, "--detector", "wl", "--prefix", "test-own", *sasl, "plain", *from_file)
    assert "macro-F1" in replayed.stdout

    right = {"tls_ca": ca[1], "sasl_mechanism": "PLAIN", "sasl_username": "ann", "sasl_password": PASSWORD}

    def attempt(address, wrong, cause):
        broker = api.Broker(address, **right | wrong)
        with pytest.raises(api.RumorwatchError, match=cause) as caught, connect(broker, Topics("forbidden")) as admin:
            admin.create_topics(1)
        assert PASSWORD not in str(caught.value)

    attempts = [
        (addresses["SASL"], {"sasl_password": f"not-{PASSWORD}"}, "Invalid username or password"),
        (addresses["SASL"], {"tls_ca": folder / "client.crt"}, "certificate verify failed"),
        (addresses["SASL"].replace("127.0.0.1", "localhost"), {}, "mismatch"),
        (addresses["SASL"], {"tls": False, "tls_ca": None}, "needs TLS"),
        (addresses["SASL"], {}, "Authorization"),
    ]
    with ThreadPoolExecutor(len(attempts)) as pool:  # each waits for its timeout
        list(pool.map(attempt, *zip(*attempts, strict=True)))


@pytest.mark.parametrize(
    ("address", "settings", "cause"),
    [
        (f"ann:{PASSWORD}@127.0.0.1:1", {}, "--sasl-username"),
        ("127.0.0.1:1", {"sasl_password": PASSWORD}, "SASL needs all of"),
        ("127.0.0.1:1", {"sasl_password": PASSWORD, "sasl_username": "ann", "sasl_mechanism": "x"}, "one of PLAIN"),
        ("127.0.0.1:1", {"tls_ca": "no-such.pem"}, "no-such.pem: No such file"),
        ("127.0.0.1:1", {"tls_ca": __file__}, "not usable as PEM"),
    ],
)
def test_settings_that_cannot_work_are_refused_without_showing_the_password(address, settings, cause):
    with pytest.raises(api.RumorwatchError, match=cause) as caught:
        api.provisional("c", api.Broker(address, **settings))
    assert PASSWORD not in str(caught.value)

"""The RUN steps of `podman build` and of BuildKit."""

import json
import os
import re
import tarfile
from pathlib import Path

import pytest

from lab import log, net
from lab.client import wait_for
from runtimes import conformance, engines, need
from runtimes.engines import IMAGE

pytestmark = [pytest.mark.runtimes, pytest.mark.timeout(900)]

BUILDX = "/usr/libexec/docker/cli-plugins/docker-buildx"
# Debian 12's Docker has no buildx, and its BuildKit no choice of runtime. Its Podman has no
# RUN --network.
IS_OLD = Path("/etc/debian_version").read_text().startswith("12")
DOCKERS = [] if IS_OLD else ["root", "nobody"]
# Debian has no buildkitd, so its tests need the path of one.
BUILDKITD = os.environ.get("OUTGATE_BUILDKITD")


class PodmanBuild:
    """builder(DOCKERFILE) builds an image called "app", and .files() reads it."""

    network = ("--network", "ns:/dev/null")

    def __init__(self, lab, outgate, options):
        self.engine = engines.Podman(lab, outgate)
        self.engine.install(*options, "runc")

    def __call__(self, steps, *words):
        context = self.engine.outgate.work / "context"
        self.engine.outgate.write(context / "wide.policy", "no.test\n")
        self.engine.outgate.write(context / "Dockerfile", f"FROM {IMAGE}\n{steps}\n")
        return self.build(*words, context)

    def build(self, *words):
        # Buildah's own limits are above what some machines let the lab have.
        return self.engine("build", "--runtime", "outgate", *self.network, "-t", "app",
                           "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=4096:4096", *words)

    def files(self):
        """Each path in each layer of the image, with its content, and the image's other files."""
        saved, files = self.engine.outgate.work / "app.tar", []
        self.engine("save", "-o", saved, "app").ok()
        with tarfile.open(saved) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                try:
                    layer = tarfile.open(fileobj=archive.extractfile(member))
                    for entry in layer:
                        content = layer.extractfile(entry).read() if entry.isfile() else b""
                        files.append((entry.name, content))
                except tarfile.ReadError:
                    files.append((member.name, archive.extractfile(member).read()))
        return files


class DockerBuild(PodmanBuild):
    def __init__(self, lab, outgate, options):
        need(BUILDX)
        settings = Path("/etc") if outgate.user == "root" else outgate.home / ".config"
        self.wrapper = settings / "outgate/buildkit/outgate"
        outgate("oci", "--install", "buildkit", *options, "runc").ok()
        self.start(lab, outgate)

    def start(self, lab, outgate):
        outgate.env["DOCKER_BUILDKIT_RUNC_COMMAND"] = str(self.wrapper)
        self.engine = engines.Docker(lab, outgate, bridge=True)

    def build(self, *words):
        return self.engine("buildx", "build", "--progress", "plain", "-t", "app",
                           "--build-arg", "BUILDKIT_SANDBOX_HOSTNAME=app", *words)


class Buildkitd(DockerBuild):
    """Docker is only its client, and holds the images."""

    def start(self, lab, outgate):
        self.engine = engines.Docker(lab, outgate)
        address = f"unix://{outgate.base}/run/buildkit.sock"
        daemon = self.engine.spawn(
            BUILDKITD, "--oci-worker-binary", self.wrapper, "--containerd-worker=false",
            "--oci-worker-snapshotter", "native", "--root", outgate.mkdir("state"),
            "--allow-insecure-entitlement", "network.host", "--addr", address)
        lab.undo.callback(daemon.wait)
        lab.undo.callback(daemon.popen.terminate)
        wait_for(lambda: "running server" in daemon.stderr)
        self.engine("buildx", "create", "--use", "--driver", "remote", address).ok()

    def build(self, *words):
        return super().build("--load", "--build-context", f"{IMAGE}={self.engine.root}", *words)


BUILDERS = {"podman": (PodmanBuild, "root"), "rootless-podman": (PodmanBuild, "nobody"),
            **dict(zip(["docker", "rootless-docker"], [(DockerBuild, user) for user in DOCKERS])),
            **({"buildkitd": (Buildkitd, "root")} if BUILDKITD else {})}
every_builder = pytest.mark.parametrize("kind, user", BUILDERS.values(), ids=BUILDERS)


@pytest.fixture
def builder(lab, outgate, kind):
    if os.getuid():
        pytest.skip("a builder could not run: it needs a lab that root started")
    conformance.prepare(lab)
    return lambda *options: kind(lab, outgate, options)


def host_network(kind):
    return () if kind is PodmanBuild else ("--allow", "network.host")


@every_builder
@pytest.mark.parametrize("flag", ["", "--network=host"], ids=["default", "host"])
def test_conformance(lab, builder, kind, flag):
    build = builder("--allow", "ok.test")
    if IS_OLD and kind is PodmanBuild and flag:
        build.network, flag = (flag,), ""
    run = build(f"RUN {flag} /conformance", *host_network(kind))
    run.ok()
    records = conformance.ended(build.engine.logs)
    steps = re.sub(".*RUN.*", "", run.stdout + run.stderr)
    conformance.check(lab, steps, records, {"step": "/bin/sh -c /conformance"}, net_admin=False)
    assert records.one("start")["labels"] == {"build": "app"}
    wait_for(lambda: not conformance.outgate_processes())
    assert list(Path(build.engine.tasks).glob("*")) == []


@every_builder
def test_a_dockerfile_cannot_choose_its_network_or_policy(lab, builder, kind):
    build = builder("--allow", "ok.test")
    run = build("RUN --mount=type=bind,source=wide.policy,target=/run/outgate/policy "
                "wget -O- http://no.test/")
    assert run.returncode != 0 and "cannot choose its own policy" in run.stdout + run.stderr, run
    if IS_OLD and kind is PodmanBuild:
        return
    build(f"RUN --network=none ! wget -Y off -O- http://{net.NO4}/").ok()
    for build.network in (PodmanBuild.network, ("--network", "host"), ("--network", "none"), ()):
        build("RUN --network=none ! wget -O- http://ok.test/", "--no-cache").ok()
    assert lab.seen() == []
    assert log.read(build.engine.logs).attempts("packet", address=net.NO4)


@pytest.mark.parametrize("kind, user", [(PodmanBuild, "root"), (PodmanBuild, "nobody")])
def test_the_network_of_podman_is_no_way_out(lab, builder):
    """Podman wires the step after `create`, unless its default is the host's network."""
    build = builder()
    build.network = ()
    run = build(f"RUN wget -Y off -O- http://{net.NO4}/")
    assert run.returncode != 0 and lab.seen("tcp") == [], run
    assert "ns:/dev/null" in run.stderr or log.read(build.engine.logs).attempts("packet"), run


@pytest.mark.parametrize("kind, user", [(PodmanBuild, "root"), (PodmanBuild, "nobody")])
def test_a_build_that_lacks_the_runtime_runs_no_step(builder):
    build = builder("--allow", "ok.test")
    step = "RUN wget -q -O- http://ok.test/"
    run = build(step, "--runtime", "runc")
    assert run.returncode != 0 and "setns" in run.stderr, run


@pytest.mark.parametrize("kind, user", [(PodmanBuild, "root"), (PodmanBuild, "nobody")])
def test_a_build_with_no_network_is_denied_everything(lab, builder):
    build = builder("--allow", "ok.test")
    step = "RUN wget -q -O- http://ok.test/"
    run = build(step)
    assert "hello from ok.test" in run.ok() and "outgate:" not in run.stderr, run
    lab.forget()
    build.network = ("--network", "none")
    run = build(f"RUN echo offline-$((1 + 1))\n{step}", "--no-cache")
    assert run.returncode != 0 and "offline-2" in run.stdout, run
    assert "--network ns:/dev/null" in run.stderr, run
    assert lab.seen() == []
    assert conformance.ended(build.engine.logs, tasks=3).find(verdict="deny", host="ok.test")


@pytest.mark.parametrize("kind, user", [(PodmanBuild, "root")])
def test_a_hook_gives_no_policy_to_a_build_with_no_network(lab, outgate, builder):
    build = builder()
    build.network = ("--network", "none")
    hook = outgate.write("hooks/outgate.json", json.dumps({
        "version": "1.0.0", "when": {"always": True}, "stages": ["createRuntime"],
        "hook": {"path": net.OUTGATE,
                 "args": ["outgate", "oci", "--hook", "createRuntime", "--allow", "ok.test"]}}))
    build(f"RUN ! http_proxy=http://{net.GATEWAY4}:3128 wget -O- http://ok.test/",
          "--runtime", "runc", "--hooks-dir", hook.parent).ok()
    assert lab.seen() == []
    assert conformance.ended(build.engine.logs).find(verdict="deny", host="ok.test")


@every_builder
def test_the_builder_fetches_for_add_unless_a_source_policy_forbids_it(lab, outgate, builder, kind):
    manual = (engines.EXAMPLES.parent / "docs/builds.md").read_text()
    rules, = re.findall("```json\n(.*?)```", manual, re.S)
    build = builder()
    build(f"ADD http://{net.NO4}/one /").ok()
    assert lab.seen("http")
    if kind is PodmanBuild:
        return
    lab.forget()
    outgate.env["EXPERIMENTAL_BUILDKIT_SOURCE_POLICY"] = str(outgate.write("sources.json", rules))
    for source in (f"http://{net.NO4}/two", "https://no.test/two", "https://no.test/git/two.git"):
        assert "denied by policy" in build(f"ADD {source} /").stderr
    build("COPY wide.policy /").ok()
    assert lab.seen("tcp") == []


@every_builder
def test_no_secret_and_no_ca_is_in_a_layer(lab, outgate, builder):
    outgate.write("token", "s3cret-value\n", 0o600)
    build = builder("--policy", outgate.write("policy", "ok.test\nsecret TOKEN ok.test\n"),
                    "--secret", "TOKEN=@token")
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    build(f"RUN mkdir -p /etc/ssl/certs && echo own >{bundle}\n"
          f'RUN curl -fsS -H "Authorization: $TOKEN" https://ok.test/echo >/reply && '
          f"cp {bundle} /copy && echo new >/new && mv /new {bundle}").ok()
    assert [event["headers"]["authorization"] for event in lab.seen("http")] == ["s3cret-value"]
    files = build.files()
    assert ("copy", b"own\n") in files
    for name, content in files:
        assert "outgate" not in name and b"s3cret" not in content, name
        assert b"SSL_CERT_FILE=" not in content and b"198.18.0.1\n" not in content, name
        assert b"BEGIN CERTIFICATE-----\n" not in content or ".so" in name, name
    starts = conformance.ended(build.engine.logs, tasks=2).find("start")
    assert len({start["container"]["build_id"] for start in starts}) == 1

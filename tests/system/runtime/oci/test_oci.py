"""`outgate oci` around runc and crun, as a wrapper and as a hook."""

import json
import os
import signal
from pathlib import Path

import pytest

from lab import net
from lab.client import descendants, kill_all, processes, wait_for
from questions import asked
from runtimes import cell, conformance, need
from runtimes.bundle import Bundle, Wrapped

every_runtime = pytest.mark.parametrize("runtime, user", [
    ("runc", "nobody"), pytest.param("runc", "root", marks=pytest.mark.root),
    pytest.param("crun", "root", marks=[pytest.mark.root, pytest.mark.runtimes])])
as_root = pytest.mark.parametrize("runtime, user", [
    pytest.param("runc", "root", marks=pytest.mark.root),
    pytest.param("crun", "root", marks=[pytest.mark.root, pytest.mark.runtimes])])

ALLOW = ("--allow", "ok.test")
REACH = "for host in ok no; do wget -q -O - http://$host.test/; done; true"


@pytest.fixture
def runtime():
    return "runc"


@pytest.fixture
def oci(lab, outgate, runtime):
    need(runtime, "busybox")
    return Wrapped(outgate, cell.Cell(lab) if os.getuid() == 0 else None, [runtime])


@pytest.fixture
def bundle(outgate):
    return Bundle(outgate)


def refused(oci, bundle, why, *options):
    """The container does not start, the message gives the cause, and no task is left."""
    run = oci("run", "--bundle", bundle.write("echo started"), "box", options=options)
    assert run.returncode != 0 and "started" not in run.stdout and why in run.stderr, run
    wait_for(lambda: not conformance.outgate_processes())
    assert list(Path(oci.tasks).glob("*")) == []
    return run.stderr


def idle(oci, bundle, *options, **keywords):
    run = oci.start("run", "--bundle", bundle.write("echo ready; exec cat"), "box",
                    options=options, **keywords)
    return run.expect("ready")


@pytest.mark.root
def test_the_mounted_files_get_the_containers_selinux_label(outgate, oci, bundle):
    """Without SELinux a label is just an attribute. tests/ship shows that it lets them be read."""
    label = "system_u:object_r:container_file_t:s0:c1,c2"
    bundle.spec["linux"]["mountLabel"] = label
    bundle.mount(own := outgate.write("own", ""), "/own")
    oci.runtime = [outgate.write("runtime", "#!/bin/sh\necho ready; exec cat\n", 0o755)]
    idle(oci, bundle, "--allow", "ok.test inspect")
    labelled = {path.name: os.getxattr(path, "security.selinux")
                for path in (own, *Path(oci.tasks).glob("*/*"))
                if "security.selinux" in os.listxattr(path)}
    assert labelled == dict.fromkeys(labelled, f"{label}\0".encode())
    assert {"resolv.conf", "ca-bundle.pem", "cacerts"} <= labelled.keys() and "own" not in labelled


@every_runtime
def test_conformance(lab, outgate, oci, bundle, runtime):
    before, written = conformance.prepare(lab), (bundle.write() / "config.json").read_text()
    output = oci("run", "box", options=ALLOW, cwd=bundle.path).ok()
    records = conformance.ended(outgate.logs)
    conformance.check(lab, output, records, {"id": "box", "runtime": runtime})
    conformance.check_named(records)
    assert (records.one("end")["task"], records.one("end")["cause"]) == ("box", "container_gone")
    assert (bundle.path / "config.json").read_text() == written
    conformance.nothing_left(lab, before, oci.tasks)


@pytest.mark.parametrize("name", ["Web-1", "123456789012"])
def test_a_containers_own_name_is_no_attempt(outgate, oci, bundle, name):
    bundle.spec["hostname"] = name
    script = f'nslookup -type=a {name}.; echo "$no_proxy"; nslookup -type=a x{name}.; true'
    output = oci("run", "--bundle", bundle.write(script), "box").ok()
    assert output.count("Address: 127.0.0.1") == 1 and f",{name}\n" in output
    (denial,) = conformance.ended(outgate.logs).find(verdict="deny")
    assert denial["host"] == f"x{name.lower()}"


def test_the_options_file_publishes_a_port(outgate, oci, bundle):
    bundle.mount(outgate.write("options", "--publish 8080:80\n"), "/run/outgate/options")
    run = idle(oci, bundle)
    published = json.loads(outgate("status", "--json", "box").ok())["published"]
    assert published[0] == {"address": "127.0.0.1", "host_port": 8080, "port": 80}
    run.wait().ok()
    conformance.ended(outgate.logs)


def test_a_container_waits_for_an_approval(outgate, oci, bundle):
    run = oci.start("run", "--bundle", bundle.write("wget -q -O - http://ok.test/"), "box",
                    options=["--ask"])
    asked(outgate, "ok.test:80")
    outgate("approve", "box", "ok.test").ok()
    assert "hello from ok.test" in run.wait().ok()
    conformance.ended(outgate.logs)


@every_runtime
def test_conformance_as_a_hook(lab, outgate, oci, bundle):
    before = conformance.prepare(lab)
    # A sanitized worker keeps standard error, for whose end the runtime would wait.
    bundle.hook("createRuntime", "/bin/sh", "-c", 'exec "$0" "$@" 2>/dev/null', net.OUTGATE, "oci",
                "--hook", "createRuntime", *ALLOW, "--log", outgate.logs)
    bundle.mount("/etc/resolv.conf", "/etc/resolv.conf")
    output = oci("run", "--bundle", bundle.write(), "box", wrapped=False).ok()
    conformance.check(lab, output, conformance.ended(outgate.logs), {"id": "box"}, variables=False)
    conformance.nothing_left(lab, before, oci.tasks)


@every_runtime
def test_the_fence_stands_before_start_and_is_gone_after_delete(outgate, oci, bundle):
    for count in (1, 2):
        created = oci("create", f"--bundle={bundle.write(REACH)}", "box", options=ALLOW)
        created.ok()
        assert json.loads(outgate("status", "--json", "box").ok())["container"]["id"] == "box"
        oci("start", "box").ok()
        wait_for(lambda: json.loads(oci("state", "box").ok())["status"] == "stopped")
        oci("delete", "box").ok()
        assert created.stdout == "hello from ok.test\n"
        assert len(created.log.find("end")) == count


@every_runtime
def test_secrets_and_roots_reach_the_container_and_exec(lab, outgate, oci):
    bundle = Bundle(outgate, ("curl",))
    bundle.process["env"] += ["TOKEN=from the image", "https_proxy=http://no.test"]
    (bundle.root / "etc/ssl").mkdir()
    (bundle.root / "etc/roots.pem").write_text("the image's own")
    (bundle.root / "etc/ssl/cert.pem").symlink_to("/etc/roots.pem")
    (bundle.root / "opt/jdk/lib/security").mkdir(parents=True)
    (bundle.root / "opt/jdk/lib/security/cacerts").touch()
    policy = outgate.write("policy", "ok.test\nsecret TOKEN ok.test\n")
    run = idle(oci, bundle, "--policy", policy, "--secret", "TOKEN", env={"TOKEN": "s3cret-value"})
    script = ('env; cmp $SSL_CERT_FILE /etc/roots.pem && test -s /opt/jdk/lib/security/cacerts &&'
              ' curl -fsS -H "Authorization: $TOKEN" https://ok.test/')
    process = outgate.write("process.json", json.dumps(
        {**bundle.process, "args": ["sh", "-c", script]}))
    for words in (("box", "sh", "-c", script), ("--process", process, "box")):
        lab.forget()
        output = oci("exec", *words).ok()
        assert "hello from ok.test" in output and "s3cret" not in output
        assert lab.seen("http")[0]["headers"]["authorization"] == "s3cret-value"
    for pid in [run.pid, *conformance.outgate_processes()] if os.getuid() == 0 else []:
        assert b"s3cret" not in Path(f"/proc/{pid}/environ").read_bytes()
    run.wait().ok()


def test_the_anchors_of_red_hat_hold_the_tasks_ca(outgate, oci, bundle):
    """GnuTLS and NSS read those there, through p11-kit, and no bundle."""
    anchors, rule = "/etc/pki/ca-trust/source/anchors", ("--allow", "ok.test inspect")
    outgate.write(f"{bundle.root}{anchors}/own.pem", "the image's own")
    script = f"cmp $SSL_CERT_FILE {anchors}/outgate.pem && cat {anchors}/own.pem"
    run = oci("run", "--bundle", bundle.write(script), "box", options=rule)
    assert run.ok() == "the image's own"
    volume = outgate.mkdir("volume")
    bundle.mount(volume, anchors)
    assert oci("run", "--bundle", bundle.write(f"ls {anchors}"), "two", options=rule).ok() == ""


def test_a_step_that_asks_for_no_network_publishes_no_port(outgate, oci, bundle):
    run = oci.start("run", "--bundle", bundle.write("echo ready; exec cat"), "buildah-1",
                    options=("--publish", "8080:80")).expect("ready")
    assert not json.loads(outgate("status", "--json", "buildah-1").ok()).get("published")
    run.wait().ok()
    conformance.ended(outgate.logs)


@pytest.mark.root
def test_a_joiner_gains_no_folder_by_being_named_like_it(outgate, oci, bundle):
    options = ("--ask", "--ask-command", "true")
    run = idle(oci, bundle, *options)
    pid = json.loads(oci("state", "box").ok())["pid"]
    bundle.namespaces[4]["path"] = f"/proc/{pid}/ns/net"
    bundle.mount(outgate.mkdir("web"), "/mnt", "rw")
    joiner = oci("run", "--bundle", bundle.write("echo started"), "web", options=options)
    assert joiner.stdout == "" and "runs a command on the host" in joiner.stderr, joiner
    run.wait().ok()


def test_a_secret_command_runs_again_and_not_from_the_container(lab, outgate, oci):
    bundle = Bundle(outgate, ("curl",))
    bundle.spec["root"]["readonly"] = False
    key = outgate.write("key", "first-value-of-it")
    rule = ("--allow", "ok.test secret=KEY", "--secret-refresh", "50ms", "--secret-command")
    refused(oci, bundle, "the sandbox could change", *rule, f"KEY={bundle.root}/bin/sh")
    refused(oci, bundle, "exited with status 4", *rule, "KEY=exit 4")
    run = idle(oci, bundle, *rule, f"KEY=cat {key}")
    outgate.write("next", "second-value-of-it").rename(key)

    def sent():
        oci("exec", "box", "sh", "-c", 'curl -fsS -H "X-Key: $KEY" https://ok.test/').ok()
        return lab.seen("http")[-1]["headers"]["x-key"]

    wait_for(lambda: sent() == "second-value-of-it")
    run.wait().ok()


def test_a_mounted_policy_replaces_the_default_within_the_ceiling(outgate, oci, bundle):
    bundle.mount(outgate.write("own", "no.test\nexample.com\n"), "/var/run//outgate/policy")
    bundle.mount(outgate.write("options", "\ufeff# job\r\n--task build\r\n--label=why=a b"),
                 "/run/outgate/options", "rro")
    ceiling = outgate.write("ceiling", "ok.test\nno.test\n")
    script = f"{REACH}; wget -q -O - http://example.com/; ls /run"
    run = oci("run", "-b", bundle.write(script), "box",
              options=(*ALLOW, "--ceiling", ceiling, "--label", "team=a"))
    assert run.ok() == "hello from no.test\n"
    assert run.log.one("connect", host="example.com")["reason"] == "ceiling"
    assert run.log.one("start", task="build")["labels"] == {"team": "a", "why": "a b"}


def test_nothing_in_an_image_chooses_its_policy(oci, bundle):
    (bundle.root / "run/outgate").mkdir()
    (bundle.root / "run/outgate/policy").write_text("no.test\n")
    bundle.process["env"].append("OUTGATE_POLICY=/run/outgate/policy")
    bundle.spec["annotations"] = {"outgate.policy": str(bundle.root / "run/outgate/policy")}
    assert oci("run", "-b", bundle.write(REACH), "box", options=ALLOW).ok() == (
        "hello from ok.test\n")


@pytest.mark.parametrize("content, name, access, why", [
    (None, "policy", "ro", "not a regular file"),
    (None, "", "ro", "nothing may be mounted"),
    ("ok.test", "policy.txt", "ro", "nothing may be mounted"),
    ("ok.test", "policy", "rw", "read-only"),
    ("ok.test/x", "policy", "ro", "file:1"),
    ("--task a\n--audit", "options", "ro", "file:2: expected --task"),
    ("--label team=b", "options", "ro", "team is given twice"),
])
def test_bad_mounts_are_refused(outgate, oci, bundle, content, name, access, why):
    source = outgate.write("file", content) if content else outgate.work
    bundle.mount(source, f"/run/outgate/{name}", access)
    refused(oci, bundle, why, "--label", "team=a")


def test_a_policy_that_the_container_could_change_is_refused(outgate, oci, bundle):
    """It would get what it wrote at its next start."""
    shared = outgate.write("shared/policy", "ok.test\n")
    (outgate.work / "shared/link").symlink_to(outgate.write("apart", "ok.test\n"))
    (bundle.root / "policy").touch()
    bundle.mount(shared.parent, "/work", "rw")
    for options in (("--ceiling", shared), ("--policy", "shared/link"),
                    ("--policy", outgate.write("outer", "include shared/policy\n")),
                    ("--policy", bundle.root / "policy")):
        refused(oci, bundle, "could change", *options)
    bundle.mount(shared, "/run/outgate/policy")
    refused(oci, bundle, f"since it can write {shared.parent}")
    bundle.spec["mounts"][-2]["options"] = ["bind", "ro"]
    assert oci("run", "-b", bundle.write(REACH), "box").ok() == "hello from ok.test\n"


def test_a_container_that_could_change_outgate_or_a_wrapper_is_refused(outgate, oci, bundle):
    """The engine would run what it wrote, on the host."""
    outgate.env["XDG_CONFIG_HOME"] = str(settings := outgate.mkdir("config"))
    outgate("oci", "--install", "podman", "--name", "other", "runc").ok()
    for path in (Path(net.OUTGATE), settings / "outgate/podman/other"):
        bundle.mount(path.parent, "/work", "rw")
        refused(oci, bundle, f"could change {path}")
        bundle.spec["mounts"][-1]["options"] = ["bind", "ro"]
        assert oci("run", "-b", bundle.write("echo started"), "box").ok() == "started\n"
        bundle.spec["mounts"].pop()


@every_runtime
def test_a_mount_at_proc_outgate_lets_only_a_fenced_container_start(oci, bundle):
    bundle.spec["mounts"].append({"destination": "/proc/outgate", "type": "tmpfs",
                                  "source": "tmpfs"})
    words = ("run", "-b", bundle.write("echo started"), "box")
    assert oci(*words).ok() == "started\n"
    plain = oci(*words, wrapped=False)
    assert plain.stdout == "" and "proc/outgate" in plain.stderr, plain


def test_a_credential_that_the_container_could_read_is_refused(outgate, oci, bundle):
    bundle.mount(outgate.write("shared/file", "http://ok.test").parent, "/work")
    for option in ("--secret=TOKEN=@", "--upstream-proxy=@", "--sign-key="):
        refused(oci, bundle, "could read", f"{option}shared/file")


def test_a_container_is_not_given_what_run_would_cover(outgate, oci, bundle):
    shared = outgate.write("shared/ca.pem", Path("/etc/lab/ca.pem").read_text()).parent
    bundle.mount(shared, "/work", "rw")
    refused(oci, bundle, "could change", "--upstream-ca", "shared/ca.pem")
    for log in ("shared/log.jsonl", "shared/logs/"):
        refused(oci, bundle, "could read", "--log", log)
    (shared / "link").symlink_to(outgate.mkdir("apart"))
    refused(oci, bundle, "could change", "--log", "shared/link/")
    outgate.run("--log", "shared/one.jsonl", "--", "true").ok()
    refused(oci, bundle, f"could read {shared}/one.jsonl")
    (shared / "one.jsonl").rename(shared / "one.jsonl.1")
    (shared / "one.jsonl").touch()
    bundle.spec["mounts"][-1]["source"] = str(shared / "one.jsonl.1")
    refused(oci, bundle, f"could read {shared}/one.jsonl.1")
    bundle.spec["mounts"][-1]["source"] = str(shared)
    for piece in shared.glob("one.jsonl*"):
        piece.unlink()
    outgate.run("--log", "shared/earlier/", "--", "true").ok()
    refused(oci, bundle, f"could read {shared}/earlier")
    bundle.spec["mounts"][-1]["source"] = str(next(shared.glob("earlier/*/*")))
    refused(oci, bundle, "among tasks' logs")


def test_other_networks_are_refused(oci, bundle):
    bundle.spec["linux"]["netDevices"] = {"uplink": {}}
    refused(oci, bundle, "a network device")
    del bundle.spec["linux"]["netDevices"]
    bundle.namespaces[4]["path"] = net.INTERNET
    refused(oci, bundle, f"the network at {net.INTERNET}")
    del bundle.namespaces[4]
    message = refused(oci, bundle, "the host's network")
    assert 'in config.json, list the namespace {"type": "network"}' in message


ADD_LINK = "nsenter -t {} -n ip link add way0 type veth peer name way1"


@as_root
def test_a_link_from_another_hook_is_refused(oci, bundle):
    pid = r"""$(sed -n 's/.*"pid": *\([0-9]*\).*/\1/p')"""
    bundle.hook("createRuntime", "/bin/sh", "-c", ADD_LINK.format(pid))
    refused(oci, bundle, "another way out")


@as_root
def test_a_link_between_create_and_start_is_refused(lab, oci, bundle):
    created = oci("create", "-b", bundle.write("echo started"), "box")
    lab.admin(*ADD_LINK.format(json.loads(oci("state", "box").ok())["pid"]).split())
    started = oci("start", "box")
    assert started.returncode == 2 and "another way out" in started.stderr
    oci("delete", "--force", "box").ok()
    assert created.ok() == ""


@every_runtime
def test_no_task_means_no_container(outgate, oci, bundle):
    refused(oci, bundle, "missing", "--policy", "missing")
    refused(oci, bundle, "TOKEN", "--secret", "TOKEN")
    # This one is read only when the namespace exists.
    refused(oci, bundle, "key.pem", "--sign-key", outgate.write("key.pem", "no key", 0o600))


def test_a_container_whose_monitor_died_does_not_start(outgate, oci, bundle):
    created = oci("create", "-b", bundle.write("echo started"), "box")
    os.kill(json.loads(outgate("status", "--json", "box").ok())["pid"], signal.SIGKILL)
    wait_for(lambda: not conformance.outgate_processes())
    assert "no running task" in oci("start", "box").stderr
    oci("delete", "--force", "box").ok()
    assert created.ok() == ""


def test_a_stopped_container_can_be_examined_and_has_no_network(outgate, oci, bundle):
    run = idle(oci, bundle, *ALLOW)
    outgate("stop", "box").ok()
    process = outgate.write("process.json", json.dumps(
        {**bundle.process, "args": ["sh", "-c", f"{REACH}; echo inside"]}))
    assert oci("exec", "--process", process, "box").ok() == "inside\n"
    run.wait().ok()


@every_runtime
def test_the_workload_ends_with_the_lifetime(outgate, oci, bundle):
    run = oci.start("run", "-b", bundle.write("exec cat"), "box",
                    options=("--policy", outgate.write("policy", "limit lifetime 2s\n")))
    wait_for(lambda: run.returncode is not None)
    assert run.returncode != 0
    assert conformance.ended(outgate.logs).one("end")["cause"] == "lifetime"


@every_runtime
def test_nothing_is_left_when_runtime_and_container_are_killed(lab, outgate, oci, bundle):
    before = lab.host_state()
    run = idle(oci, bundle)
    container = int(run.log.one("start")["container"]["pid"])
    kill_all([run.pid, container])
    assert conformance.ended(outgate.logs).one("end")["cause"] == "container_gone"
    conformance.nothing_left(lab, before, oci.tasks)


@every_runtime
def test_nothing_is_left_when_the_runtime_is_killed_before_the_hook(lab, outgate, oci, bundle):
    before = lab.host_state()
    bundle.hook("createRuntime", "/bin/sleep", "170")
    run = oci.start("run", "-b", bundle.write("echo started"), "box")
    wait_for(lambda: "sleep" in descendants(run.pid).values())
    assert Path(oci.tasks, "box").exists()
    kill_all(pid for pid in [run.pid, *descendants(run.pid)]
             if not processes().get(pid, (0, "outgate"))[1].startswith("outgate"))
    conformance.nothing_left(lab, before, oci.tasks)
    assert run.stdout == "" and run.log == []


def test_what_a_hook_leaves_in_the_bundle_goes_with_the_task(lab, outgate, oci, bundle):
    before, kept = lab.host_state(), outgate.write("kept/file", "")
    bundle.hook("createRuntime", "/bin/sh", "-ec", 'cd "$0"; mkdir -p a/b; touch .c; ln -s "$1" a',
                Path(oci.tasks, "box"), kept.parent)
    oci("run", "-b", bundle.write("true"), "box").ok()
    conformance.nothing_left(lab, before, oci.tasks)
    assert kept.exists()


def test_one_bundle_starts_containers_with_different_policies_at_once(oci, bundle):
    path = bundle.write(REACH)
    runs = [(host, oci.start("run", "-b", path, f"box{number}", options=("--allow", host)))
            for number, host in enumerate(["ok.test", "no.test"] * 3)]
    for host, run in runs:
        assert run.wait().ok() == f"hello from {host}\n"


def test_an_id_in_use_is_refused(oci, bundle):
    first = idle(oci, bundle)
    second = oci("run", "-b", bundle.path, "box", options=("--task", "other"))
    assert "the ID box is already running" in second.stderr
    first.wait().ok()


@pytest.mark.runtimes
@pytest.mark.parametrize("runtime", ["crun"])
def test_crun_for_an_ordinary_user_needs_a_user_namespace_around_it(outgate, oci, bundle):
    refused(oci, bundle, "unshare -r")
    bundle.namespaces.pop()
    del bundle.spec["linux"]["uidMappings"], bundle.spec["linux"]["gidMappings"]
    run = oci.spawn("unshare", "-r", net.OUTGATE, "oci", *ALLOW, *oci.runtime, "run", "-b",
                    bundle.write(REACH), "other")
    assert run.wait().ok() == "hello from ok.test\n"


def test_numbers_beyond_63_bits_pass_through(oci, bundle):
    bundle.process["rlimits"] = [{"type": "RLIMIT_CPU", "soft": 2**64 - 1, "hard": 2**64 - 1}]
    assert oci("run", "-b", bundle.write("ulimit -t"), "box").ok() == "unlimited\n"


def test_a_command_that_might_start_a_container_is_refused_in_the_runtimes_log(outgate, oci):
    path = outgate.work / "log.json"
    assert oci("--log", path, "--log-format=json", "restore", "box").returncode == 2
    entry = json.loads(path.read_text())
    assert entry["level"] == "error" and "'restore' is not supported" in entry["msg"]


def test_a_dash_is_an_id_like_any_other(oci, bundle):
    assert oci("run", "-b", bundle.write(REACH), "-", options=ALLOW).ok() == "hello from ok.test\n"


@pytest.mark.parametrize("line, why", [
    ("run", "needs a container's ID"),
    ("run --pid-file --help", "needs a container's ID"),
    ("run --conf=other.json box", "--conf=other.json is not supported"),
    ("run -fother.json box", "-fother.json is not supported"),
    ("--rootless run list", "--rootless=true"),
    ("--debug-log list run box", "--debug-log=VALUE"),
])
def test_a_command_line_that_a_runtime_might_read_otherwise_is_refused(oci, bundle, line, why):
    run = oci(*line.split(), cwd=bundle.write("echo started"))
    assert (run.returncode, run.stdout) == (2, "") and why in run.stderr


def test_other_commands_need_no_policy(oci):
    for words in (["--version"], ["list"], ["create", "--help"]):
        assert oci(*words, options=("--policy", "missing")).ok()


def test_install_keeps_dockers_settings_and_makes_paths_absolute(outgate, bundle):
    settings = outgate.write("config/docker/daemon.json",
                             '{"debug": true, "runtimes": {"kata": {"path": "kata"}}}', 0o600)
    outgate.write("it's a policy", "ok.test\n")
    outgate("oci", "--install", "docker", "--policy", "it's a policy", "--log", "logs/", "runc",
            "--root", outgate.mkdir("state"), env={"XDG_CONFIG_HOME": settings.parents[1]}).ok()
    daemon = json.loads(settings.read_text())
    assert daemon["debug"] and "kata" in daemon["runtimes"]
    assert settings.stat().st_mode & 0o777 == 0o600
    run = outgate.spawn(daemon["runtimes"]["outgate"]["path"], "run", "box",
                        cwd=bundle.write(REACH))
    assert run.wait().ok() == "hello from ok.test\n"
    assert (outgate.work / "logs").is_dir()
    conformance.ended(outgate.work / "logs")


@pytest.mark.parametrize("words, why", [
    (("lxc", "runc"), "docker or podman"),
    (("podman", "missing"), "cannot find the runtime"),
    (("podman", "--allow", "ok.test/x", "runc"), "--allow:1"),
    (("podman", "--secret", "HOME", "runc"), "keeps no credential"),
    (("podman", "--upstream-proxy", "http://me:word@ok.test", "runc"), "keeps no credential"),
    (("podman", "--name", "../up", "runc"), "--name"),
    (("docker", "runc"), "daemon.json:1"),
])
def test_install_changes_nothing_when_it_fails(outgate, words, why):
    folder = outgate.write("config/docker/daemon.json", "{,").parents[1]
    run = outgate("oci", "--install", *words, env={"XDG_CONFIG_HOME": folder})
    assert run.returncode == 2 and why in run.stderr
    assert [path.read_text() for path in folder.rglob("*") if path.is_file()] == ["{,"]

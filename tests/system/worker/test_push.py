"""`push=`: git may update only the refs that a rule names, and delete none."""

import gzip
import json
import subprocess
import zlib

import pytest
from inspected import Inspected
from lab.client import wait_for
from lab.sandbox import request

URL = "https://ok.test/git/app"
RULE = "ok.test paths=/git/app/* push=refs/heads/agent/*"
CLONE = (f"git clone -q {URL} app; cd app; git config user.name A; "
         "git config user.email a@ok.test; git commit -q --allow-empty -m Work; ")
OLD, NEW = "0" * 40, "1" * 40
GOOD, BAD = f"{OLD} {NEW} refs/heads/agent/a", f"{OLD} {NEW} refs/heads/main"


def git(repository, *words):
    return subprocess.run(["git", "-c", "safe.directory=*", "--git-dir", repository, *words],
                          check=True, capture_output=True, text=True).stdout


def branches(repository):
    return dict(line.split() for line in git(
        repository, "for-each-ref", "--format=%(refname:short) %(subject:sanitize)").splitlines())


def packets(*lines):
    """None is a flush."""
    return b"".join(b"0000" if line is None else b"%04x%s" % (len(line) + 4, line.encode())
                    for line in lines)


def certificate(*commands, after=()):
    return ["push-cert\0report-status", "certificate version 0.1\n", "\n",
            *(f"{command}\n" for command in commands), "-----BEGIN PGP SIGNATURE-----\n", *after,
            "-----END PGP SIGNATURE-----\n", "push-cert-end\n", None]


def head_of(body, *headers, path="/git/app/git-receive-pack"):
    return request(path, "ok.test", f"Content-Length: {len(body)}", *headers,
                   method="POST").encode()


def post(client, body, *headers, **keywords):
    return client.open().send(head_of(body, *headers, **keywords)).send(body).response()


def test_git_pushes_to_the_named_refs_and_prints_why_not_to_others(lab, outgate):
    repository = lab.repository("app")
    task = outgate.sh(CLONE + """git push -q origin HEAD:refs/heads/agent/a
        git push origin HEAD:main HEAD:refs/heads/agent/b; echo $?
        git push origin :agent/a; echo $?""", "--allow", RULE, "--allow", "ok.test",
                      "--allow", "ok.test methods=POST")
    assert task.stdout.split() == ["1", "1"]
    assert branches(repository) == {"agent/a": "Work", "main": "Add-a-README"}
    for line in ("remote: This task may push to these refs, and delete none:",
                 "remote:   refs/heads/agent/*",
                 "HEAD -> main (outgate: no rule allows this push)",
                 "HEAD -> agent/b (outgate: refused with another ref)",
                 "agent/a (outgate: no ref may be deleted)"):
        assert line in task.stderr
    assert len(lab.seen("http", path="/git/app/git-receive-pack")) == 1
    assert [(record.get("reason"), record["refs"]) for record in task.log if "refs" in record] == [
        (None, ["refs/heads/agent/a"]),
        ("ref_not_listed", ["refs/heads/main", "refs/heads/agent/b"]),
        ("ref_not_listed", [":refs/heads/agent/a"])]


@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
@pytest.mark.stress
def test_large_pushes_of_many_refs_with_options(lab, outgate, version):
    repository = lab.repository("app")
    git(repository, "config", "receive.advertisePushOptions", "true")
    task = outgate.sh(CLONE.replace("-q", "-q --depth 1", 1) + f"""
        git config http.version {version}
        GIT_TRACE_CURL=1 git ls-remote 2>&1 | grep -q 'Recv header: {version} 200' || exit
        head -c 3000000 /dev/urandom >big; git add big; git commit -qm Big
        many=$(seq -f HEAD:refs/heads/agent/%g 300)
        git push -q origin $many HEAD:refs/tags/v1; echo $?
        git push -q -o merge_request.auto_merge origin HEAD:refs/heads/agent/a; echo $?
        git push -q -o ci.skip origin $many; echo $?""", "--allow", RULE)
    assert task.stdout.split() == ["1", "1", "0"] and len(branches(repository)) == 301
    assert "v1 (outgate: no rule" in task.stderr and "asks the server to merge" in task.stderr
    refused = task.log.one("http", ref_count=301)
    assert len(refused["refs"]) == 256 and refused["refs"][-1] == "refs/tags/v1"


def test_every_form_of_the_commands_is_read(lab, outgate):
    lab.repository("app")
    client = Inspected(outgate, RULE)

    def forms(command):
        yield packets(f"shallow {NEW}\n", f"{GOOD}\0 report-status", f"{command}\n", None), ()
        yield packets(command.replace(OLD, "0" * 64).replace(NEW, "1" * 64), None), ()
        yield packets(*certificate(GOOD, command)), ()
        yield (gzip.compress(packets(GOOD)) + gzip.compress(packets(command, None)),
               ["Content-Encoding: gzip"])

    for body, headers in forms(BAD):
        assert post(client, body, *headers).headers["X-Outgate-Reason"] == "ref_not_listed"
    assert lab.seen("http") == []
    for body, headers in [*forms(GOOD), (b"0000", ())]:
        assert "X-Outgate-Reason" not in post(client, body, *headers).headers
    assert len(lab.seen("http")) == 5


def test_what_a_server_could_read_otherwise_is_refused(lab, outgate):
    client = Inspected(outgate, RULE)
    sound = packets(GOOD, None)
    for body, *headers in [
        (packets(GOOD),), (packets(GOOD + "/../../main", None),), (b"0001" + sound,),
        (packets(GOOD, f"{GOOD}\0push-options", None),), (packets(f"{GOOD}\n{BAD}", None),),
        (packets(*certificate(GOOD, after=[f"{BAD}\n"])),),
        (packets(*certificate(f"{GOOD}\n{BAD}")),), (packets(*certificate(GOOD)[:-1], BAD, None),),
        (zlib.compress(sound), "Content-Encoding: deflate"),
        (zlib.compress(sound), "Content-Encoding: gzip"), (sound, "Content-Encoding: br"),
        (gzip.compress(packets(GOOD) * 30000 + b"0000"), "Content-Encoding: gzip"),
    ]:
        assert post(client, body, *headers).status == 400, body[:300]
    assert lab.seen("http") == []


def test_a_push_that_breaks_off_in_its_commands_is_logged(lab, outgate):
    client = Inspected(outgate, RULE)
    push = client.open().send(request("/git/app/git-receive-pack", "ok.test", "Content-Length: 999",
                                      "Expect: 100-continue", method="POST"))
    assert push.response().status == 100
    push.send(packets(BAD)).socket.close()
    wait_for(lambda: client.box.task.log.find("close"))
    assert client.box.finish().one("http")["reason"] == "bad_request" and lab.seen("http") == []


@pytest.mark.parametrize("command", [["stop"], ["reload", "--policy", "other.policy"]])
def test_a_push_that_is_cut_off_in_its_commands_is_logged(lab, outgate, command):
    client = Inspected(outgate, RULE, "--task", "pusher")
    push = client.open().send(request("/git/app/git-receive-pack", "ok.test", "Content-Length: 999",
                                      "Expect: 100-continue", method="POST"))
    assert push.response().status == 100
    outgate.write("other.policy", "allow example.com")
    outgate(*command, "pusher").ok()
    wait_for(lambda: client.box.task.log.find("close"))
    record = client.box.task.log.one("http", path="/git/app/git-receive-pack")
    assert record["detail"] == "the request was cut short" and lab.seen("http") == []
    assert client.box.task.log.one("close")["sent"] == 0
    assert "without a request" not in client.box.task.wait().stderr


def test_a_refused_push_counts_as_no_bytes_and_spends_no_budget(lab, outgate):
    lab.repository("app")
    good, bad = packets(GOOD, None), packets(BAD + "\0report-status", None)
    size = len(head_of(good) + good)
    client = Inspected(outgate, f"{RULE}\nlimit upload {size}")
    for body in (bad, packets(BAD, None), b"0001"):
        assert "X-Outgate-Reason" in post(client, body).headers
    assert "X-Outgate-Reason" not in post(client, good).headers and len(lab.seen("http")) == 1
    log = client.box.finish()
    assert sorted(close["sent"] for close in log.find("close")) == [0, 0, 0, size]
    assert log.one("end")["totals"]["sent"] == size


def test_a_head_that_waited_for_its_commands_must_still_fit_the_budget(lab, outgate):
    lab.repository("app")
    body = packets(GOOD, None)
    head = head_of(body, "Expect: 100-continue")
    client = Inspected(outgate, f"{RULE}\nlimit upload {len(head + body)}")
    push = client.open().send(head)
    assert push.response().status == 100
    assert "X-Outgate-Reason" not in post(client, body).headers
    assert push.send(body).response().headers["X-Outgate-Reason"] == "limit"
    log = client.box.finish()
    assert log.one("http", verdict="deny")["limit"] == "upload" and len(lab.seen("http")) == 1
    assert log.one("end")["totals"]["sent"] == len(head_of(body) + body)


def test_no_other_path_rule_or_header_gets_around_it(lab, outgate):
    client = Inspected(outgate, f"{RULE}\nok.test paths=/*")
    body = packets(BAD, None)
    refusals = [post(client, body, path=path) for path in (
        "/git/APP/git-receive-pack", "/git/app/Git-Receive-Pack/", "/git/app/git%2dreceive-pack")]
    refusals += [post(client, packets(GOOD, None), path="/git/other/git-receive-pack"),
                 post(client, body, "X-Original-URL: /git/app/git-receive-pack", path="/")]
    assert [each.headers["X-Outgate-Reason"] for each in refusals] == ["ref_not_listed"] * 5
    assert lab.seen("http") == []


def test_a_ceiling_narrows_a_plain_policy(lab, outgate):
    lab.repository("app")
    outgate.write("ceiling", RULE)
    task = outgate.sh(CLONE + "git push -q origin HEAD:refs/heads/agent/a && git push -q",
                      "--allow", "ok.test", "--ceiling", "ceiling")
    assert task.returncode == 1 and "main (outgate: a ceiling does not allow it)" in task.stderr
    assert task.log.one("http", reason="ceiling")["refs"] == ["refs/heads/main"]


def test_a_reload_ends_a_push_that_it_no_longer_allows(lab, outgate):
    lab.repository("app")
    client = Inspected(outgate, RULE, "--task", "pusher")
    refs = [GOOD, GOOD.replace("agent/a", "agent/b")]
    pushes = [client.open().send(request("/git/app/git-receive-pack", "ok.test", "Content-Length: "
                                         f"{len(packets(ref, None)) + 4}", method="POST"))
              .send(packets(ref, None)) for ref in refs]
    wait_for(lambda: len(lab.seen("http")) == 2)
    outgate.write("task.policy", RULE.replace("agent/*", "agent/b"))
    outgate("reload", "pusher", "--policy", "task.policy").ok()
    assert "Expected POST with Content-Type" in pushes[1].send("PACK").response().text  # git's own
    assert pushes[0].rest() == b""
    assert client.box.finish().one("close", error="revoked")


def test_replay_and_suggest_know_the_refs(lab, outgate):
    lab.repository("app")
    script = CLONE + "git push -q origin HEAD:refs/heads/agent/a; git push -q; cd ..; rm -rf app"
    log = outgate.sh(script, "--allow", RULE).log_path
    outgate("policy", "replay", "--allow", RULE, log).ok()
    narrower = outgate("policy", "replay", "--allow", RULE.replace("agent/*", "main"), log)
    assert narrower.returncode == 1 and "ref_not_listed" in narrower.stdout
    assert "git-receive-pack,/git/app/git-upload-pack push=refs/heads/agent/*" in outgate(
        "policy", "suggest", log).ok()
    unread = outgate.sh(script, "--allow", "ok.test inspect").log_path
    assert "not all logged" in outgate("policy", "replay", "--allow", RULE, unread).stdout


def test_explain_expect_and_diff_know_the_refs(outgate):
    outgate.write("a", f"{RULE}\nexpect allow {URL} ref=refs/heads/agent/a\n"
                  f"expect deny {URL} ref=refs/heads/main\n"
                  f"expect deny {URL} ref=:refs/heads/agent/a\n")
    answer = outgate("policy", "explain", "--policy", "a", "--json", "--ref", "refs/tags/v1", URL)
    assert json.loads(answer.stdout).items() >= {
        "reason": "ref_not_listed", "ref": "refs/tags/v1", "push": ["refs/heads/agent/*"]}.items()
    outgate.write("b", RULE.replace("agent/", ""))
    outgate.write("c", "ok.test paths=/git/app/*")
    assert [outgate("policy", "diff", *pair).stdout for pair in ("ab", "ca")] == [
        "opens   ok.test:80,443  git pushes to refs/heads/*, on /git/app/*\n",
        "closes  ok.test:80,443  git pushes to any ref, and deletions, on /git/app/*\n"]
    assert "all of these refs" in outgate("policy", "check", "--ceiling", "a", "b").stdout
    outgate.write("d", "ok.test push=agent/*")
    assert "write a ref in full" in outgate("policy", "check", "d").stdout


@pytest.mark.parametrize("policy, warns", [
    ("github.com push=refs/heads/a\napi.github.com methods=GET", False),
    ("github.com push=refs/heads/a\napi.github.com", True),
    ("github.com push=refs/heads/a\ngithub.com:22", True),
    ("github.com push=refs/heads/a\n*.github.com", True),
    ("gitlab.com push=refs/heads/a", True),
    ("gitlab.com paths=/acme/app.git/* push=refs/heads/a\ngitlab.com methods=GET", False)])
def test_check_warns_of_other_ways_to_the_refs(outgate, policy, warns):
    outgate.write("a", policy)
    assert ("push_bypass" in outgate("policy", "check", "a").ok()) == warns

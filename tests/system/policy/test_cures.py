"""Each closing line names the cause, and its cure, as printed, lets the same client through."""

import re
import shlex
from pathlib import Path

import pytest

from lab import net
from lab.client import wait_for

SSH = "ssh -i key -o BatchMode=yes git@{} true"
CURL = "curl -sf --max-time 20"
DIRECT = f"{CURL} --noproxy '*'"
BIG = "head -c 20000 /dev/zero | curl -sf --data-binary @- https://ok.test/upload"
WEBSOCKET = ("(curl -sD - -H 'Connection: Upgrade' -H 'Upgrade: websocket' -H "
             "'Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==' http://a.ok.test/websocket &) | "
             "grep -m1 ' 101'")


def closing(task):
    return "\n".join(line for line in task.stderr.splitlines() if line.startswith("outgate: "))


def edit_line(path, number, change):
    lines = Path(path).read_text().splitlines()
    lines[int(number) - 1] = change(lines[int(number) - 1])
    Path(path).write_text("\n".join(lines) + "\n")


def append(path, statements):
    with open(path, "a") as file:
        file.writelines(f"\n{statement}\n" for statement in shlex.split(statements)[::2])


def follow(text, work):
    """Does to the files what the lines say, and returns the options that they name."""
    place, quoted = r" \((\S+):(\d+)\)", r"('[^']*'(?: and '[^']*')*)"
    for pattern, change in [("adding private to its rule would allow it", lambda s: s + " private"),
                            ("as=tcp on its rule", lambda s: s + " as=tcp"),
                            ("(?:remove it|deny removed)", lambda s: ""),
                            ("raise '[^']*'", lambda s: re.sub(r"\d+", "9000", s))]:
        for path, number in set(re.findall(pattern + place, text)):
            edit_line(work / path, number, change)
    for path in re.findall(r"the ceiling (\S+) needs private on its rule", text):
        edit_line(path, 1, lambda s: s + " private")
    for path, statements in re.findall(r"the ceiling (\S+) needs " + quoted, text):
        append(path, statements)
    for statements in re.findall(r"(?:the policy needs|add) " + quoted, text):
        append(work / "p", statements)
    for option in re.findall(r"raise '(upload=[^']*)' on the rule", text):
        edit_line(work / "p", 1, lambda s: s.replace(option, "upload=1GB"))
    return shlex.split(" ".join(re.findall(r"--allow (?:'[^']*'|\\')+", text)))


CASES = {
    "name": ("not_listed", "", None, f"{CURL} https://ok.test/"),
    "ssh": ("not_listed", "", None, SSH.format("other.test")),
    "port": ("port_not_listed", "ok.test", None, SSH.format("ok.test")),
    "address": ("direct_address", "", None, f"{DIRECT} http://{net.OK4}:8080/"),
    "deny": ("denied_by_rule", "deny .ok.test", None, f"{CURL} https://ok.test/"),
    "private": ("private_address", "private.test", None, f"{CURL} private.test"),
    "private look-up": ("private_address", "*.test:22", None, SSH.format("private.test")),
    "private and narrow": ("private_address", "private.test:* methods=GET\nprivate.test:* "
                           "paths=/it's", None, f"{CURL} -d x \"private.test/it's\""),
    "two requests": ("request_not_listed", "ok.test methods=GET\nok.test", None,
                     f"{CURL} -d x https://ok.test/a; a=$?; {CURL} -X PUT https://ok.test/b && "
                     "exit $a"),
    "override": ("request_not_listed", "ok.test methods=GET", None,
                 f"{CURL} -H 'X-HTTP-Method-Override: PUT' https://ok.test/"),
    "wider rule": ("request_not_listed", "*.ok.test methods=GET", None,
                   f"{CURL} https://a.ok.test/ && {CURL} -d x https://a.ok.test/"),
    "websocket": ("request_not_listed", "a.ok.test inspect", None,
                  f"{CURL} -d x a.ok.test && {WEBSOCKET}"),
    "ceiling": ("ceiling", "ok.test", "no.test", f"{CURL} https://ok.test/"),
    "ceiling and policy": ("not_listed", "", "no.test", SSH.format("ok.test")),
    "ceiling's deny": ("ceiling", "other.test", f"*\ndeny {net.OK4}", f"{CURL} other.test"),
    "ceiling's requests": ("ceiling", "ok.test", "*.test methods=GET",
                           f"{CURL} ok.test && {CURL} -d x ok.test"),
    "ceiling's private": ("ceiling", "private.test private", "*", f"{CURL} private.test"),
    "private in both": ("private_address", "*", "private.test", f"{CURL} private.test"),
    "upload": ("limit", "ok.test\nlimit upload 2kB", None, BIG),
    "rule's upload": ("limit", "ok.test upload=2kB", None, BIG),
    "ceiling's names": ("limit", ".ok.test", "*\nlimit names 1",
                        f"{CURL} a.ok.test && {CURL} b.ok.test"),
    "protocol": ("wrong_protocol", "*.test:22 as=http", None, SSH.format("ok.test")),
    "host": ("name_mismatch", "ok.test", None, f"{DIRECT} -H 'Host: a.ok.test' ok.test"),
    "host under a wildcard": ("name_mismatch", "*.test", None,
                              f"{DIRECT} -H 'Host: a.ok.test' ok.test"),
    "secret": ("secret_misuse", "ok.test inspect\nsecret TOKEN a.ok.test", None,
               f'{CURL} -H "Authorization: $TOKEN" https://ok.test/'),
}


@pytest.mark.parametrize("reason, policy, ceiling, client", CASES.values(), ids=CASES)
def test_the_cure_for_a_denial_works(lab, outgate, reason, policy, ceiling, client):
    lab.dns("other.test", net.OK4)
    outgate.write("key", Path(net.SSH_KEY).read_text(), 0o600)
    options = ["--policy", outgate.write("p", policy + "\n")]
    options += ["--ceiling", outgate.write("c", ceiling + "\n")] if ceiling else []
    options += ["--secret", "TOKEN"] if "TOKEN" in policy else []
    denied = outgate.sh(client, *options, env={"TOKEN": "tok-3f9a1c7e5b2d"})
    assert denied.returncode != 0 and f": {reason}" in closing(denied)
    options += follow(closing(denied), outgate.work)
    outgate.sh(client, "--fail-on-deny", *options, env={"TOKEN": "tok-3f9a1c7e5b2d"}).ok()


def test_a_service_on_the_host(outgate):
    text = closing(outgate.sh(f"{CURL} loopback.test:11434", "--allow", "loopback.test:11434"))
    name = re.search(r"host_address; .* as (\S+); use that name", text)[1]
    outgate.sh(f"{CURL} {name}:11434", *follow(text, outgate.work)).ok()


def test_no_rule_is_offered_where_none_would_help(outgate):
    text = closing(outgate.sh(f"{CURL} metadata.test; bash -c 'echo >/dev/udp/{net.OK4}/7'",
                              "--allow", "metadata.test"))
    assert "metadata; no rule can" in text and "protocol_not_allowed; no rule can" in text
    assert "--allow" not in text


def test_the_403_and_explain_name_the_ceiling_but_only_explain_its_file(outgate):
    ceiling = outgate.write("upper", "no.test\n")
    body = outgate.sh("curl -s ok.test", "--ceiling", ceiling).stdout
    assert "a ceiling needs 'allow ok.test:80'" in body
    assert "would allow" not in body and "upper" not in body
    assert "upper needs 'allow ok.test:443'" in outgate("policy", "explain", "--ceiling", ceiling,
                                                        "--allow=ok.test", "ok.test").stdout


@pytest.mark.parametrize("client", [
    f"{CURL} --cacert ROOTS https://ok.test/",
    "python3 -c \"import ssl, urllib.request as u; u.urlopen('https://ok.test/', "
    "context=ssl.create_default_context(cafile='ROOTS'))\"",
    "node -e \"https.get('https://ok.test/', {ca: fs.readFileSync('ROOTS')}, r => r.resume())\"",
], ids=["curl", "python", "node"])
def test_a_client_that_distrusts_the_ca(outgate, client):
    distrusting = client.replace("ROOTS", "/etc/lab/ca.pem")
    task = outgate.sh(distrusting, "--allow", "ok.test methods=GET")
    assert task.returncode != 0 and "does not trust the task's CA" in closing(task)
    variable = re.search(r"\$\w+", closing(task))[0]
    outgate.sh(client.replace("ROOTS", variable), "--allow", "ok.test methods=GET").ok()
    outgate.sh(distrusting, "--allow", "ok.test").ok()


def test_a_success_hides_no_failure(outgate):
    text = closing(outgate.sh(f"{CURL} --cacert /etc/lab/ca.pem https://ok.test/; "
                              f"{CURL} https://ok.test/", "--allow", "ok.test inspect"))
    assert "reached ok.test:443 (2 connections" in text
    assert "1 connection to ok.test:443 failed: the client broke off TLS" in text


@pytest.mark.parametrize("client", [CURL, DIRECT], ids=["proxy", "direct"])
@pytest.mark.parametrize("behaviour, cause", [({"rcode": "NXDOMAIN"}, "the name does not exist"),
                                              ({"rcode": "SERVFAIL"}, "resolver gave no answer"),
                                              ({}, "the name has no address")])
def test_a_name_that_does_not_resolve(lab, outgate, client, behaviour, cause):
    lab.dns("gone.test", **behaviour)
    text = closing(outgate.sh(f"{client} https://gone.test/", "--allow", "gone.test"))
    assert cause in text and "--resolver" in text and "unreachable" not in text


@pytest.mark.parametrize("target, cause", [
    ("untrusted.ok.test:443", "does not trust the server's certificate"),
    ("expired.ok.test:443", "certificate has expired"),
    ("wrong-name.ok.test:443", "certificate is for another name"),
    ("ok.test:8080", "speaks TLS"),
    ("ok.test:1", "the server refused the connection"),
    ("dead.test:443", "the server had not answered"),
])
def test_a_server_that_fails(lab, outgate, target, cause):
    lab.dns("dead.test", net.DEAD4)
    task = outgate.start("--allow", f"{target} inspect", "--", *CURL.split(), f"https://{target}/")
    if "dead" in target:
        wait_for(lambda: lab.seen("packet", address=net.DEAD4))
        task.popen.terminate()
    text = closing(task.wait())
    assert f"allowed {target}, but" in text and cause in text and "reached" not in text
    assert ("--upstream-ca" in text) == ("untrusted" in target)


def test_a_server_with_a_root_of_its_own(lab, outgate):
    address, _ = lab.site("own.test")
    key, root = outgate.work / "key.pem", outgate.work / "root.pem"
    outgate.spawn("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=own",
                  "-addext", "subjectAltName=DNS:own.test", "-keyout", key,
                  "-out", root).wait().ok()
    lab.serve(["openssl", "s_server", "-www", "-accept", f"{address}:4433", "-key", str(key),
               "-cert", str(root)], address, 4433)
    client, rule = f"{CURL} https://own.test:4433/", "--allow=own.test:4433 inspect"
    task = outgate.sh(client, rule)
    assert task.returncode != 0
    option = re.search(r"with (--\S+) FILE", closing(task))[1]
    assert "s_server" in outgate.sh(client, rule, option, root).stdout


def test_a_name_that_only_another_resolver_knows(lab, outgate):
    lab.etc("resolv.conf", "nameserver 127.0.0.1\n")
    text = closing(outgate.sh(f"{CURL} ok.test", "--allow", "ok.test"))
    option = re.search(r"the resolver gave no answer.* with (--\S+)", text)[1]
    outgate.sh(f"{CURL} ok.test", "--allow", "ok.test", option, net.RESOLVER4).ok()


def test_a_flow_that_was_idle(outgate):
    text = closing(outgate.sh(f"{CURL} https://ok.test/events",
                              "--policy", outgate.write("p", "ok.test\nlimit idle 300ms\n")))
    assert "failed: it was silent for longer than 'limit idle'" in text

"""A `sigv4` secret: the sandbox signs with placeholders, and the gateway with the real keys."""

import gzip
import json
import sys
import time
from pathlib import Path

import aws_server
import pytest
from aws_server import ALGORITHM, CHUNKS, KEY_ID, SECRET_KEY, TOKEN, Signer, sha256
from inspected import Inspected
from lab.client import descendants, look_at, wait_for
from lab.sandbox import request
from memory import is_sanitized, memory_of

HOST = "aws.test"
POLICY = (f"allow {HOST}\nallow ok.test inspect\n"
          f"secret AWS {HOST} "
          "sigv4=s3/eu-west-1,sts/*,lambda/eu-*,s3express/*,s3-object-lambda/*\n")
KEYS = json.dumps({"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET_KEY,
                   "SessionToken": TOKEN}, indent=2)
VARIABLES = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
             "AWS_SESSION_TOKEN": TOKEN}
WAITING_MAX = 96 << 20
FORM = "Content-Type: application/x-www-form-urlencoded"
UNSIGNED = "X-Amz-Content-SHA256: UNSIGNED-PAYLOAD"


@pytest.fixture
def arrived(lab):
    """Starts the server, and returns a function that lists the heads that it has got."""
    address, pem = lab.site(HOST)
    journal = lab.folder() / "journal"
    journal.touch()
    lab.serve([sys.executable, aws_server.__file__, address, pem, journal], address, 443)
    return lambda: [json.loads(line) for line in journal.read_text().splitlines()]


class Client(Inspected):
    def __init__(self, outgate, *options, policy=POLICY, keys=KEYS, source="AWS=@keys"):
        outgate.write("keys", keys)
        super().__init__(outgate, policy, "--secret", source, *options)
        self.key_id = self.env["AWS_ACCESS_KEY_ID"]

    def credential(self, scope="s3/eu-west-1", key_id=None):
        service, region = scope.split("/")
        return f"{key_id or self.key_id}/20991231/{region}/{service}/aws4_request"

    def authorization(self, *args, **keywords):
        return (f"Authorization: {ALGORITHM} Credential={self.credential(*args, **keywords)}, "
                f"SignedHeaders=host;x-amz-date, Signature={'0' * 64}")

    def start(self, path, *headers, method="PUT", scope="s3/eu-west-1", host=HOST):
        return self.open(host).send(request(path, host, self.authorization(scope), *headers,
                                            "X-Amz-Date: 20991231T000000Z", method=method))

    def call(self, path, *headers, body=b"", **keywords):
        connection = self.start(path, *headers, f"Content-Length: {len(body)}", **keywords)
        return connection.send(body).response()

    def post(self, body, *headers, path="/", scope="sts/us-east-1"):
        return self.call(path, FORM, *headers, body=body, method="POST", scope=scope)

    def finish(self):
        log = self.box.finish()
        seen = json.dumps([list(log), self.env]) + self.box.task.stderr
        assert not any(key in seen for key in (KEY_ID, SECRET_KEY, TOKEN))
        return log


def receipt(body):
    return 200, f"{len(body)} {sha256(body)}"


def outcome(response):
    return response.status, response.text


def reason(response):
    return response.headers["X-Outgate-Reason"]


def test_requests_are_signed_again_for_today(outgate, arrived):
    client = Client(outgate)
    assert client.env["AWS"] == client.key_id and "AWS_SESSION_TOKEN" not in client.env
    for scope in "s3/eu-west-1", "lambda/eu-north-1":
        for path in ("/", "/a%20b//c%2Fd/./e/../f/", "/k?b=2&a-b=%7E&a=x+y&a=%2f&uploads"):
            response = client.call(path, "X-Amz-Meta-A: 1   2", "x-amz-meta-a: 0", "X-Amz-Meta:",
                                   body=b"data", scope=scope)
            assert outcome(response) == receipt(b"data"), path
    assert all(abs(int(head["X-Amz-Date"][:4]) - time.gmtime().tm_year) <= 1 for head in arrived())
    records = client.finish().find("http", verdict="allow", secrets=["AWS"])
    assert [record["sigv4"] for record in records] == ["s3/eu-west-1"] * 3 + [
        "lambda/eu-north-1"] * 3


def test_curl_signs_over_http2(outgate, arrived):
    outgate.write("keys", KEYS)
    outgate.write("task.policy", POLICY)
    task = outgate.sh(f"""for scope in eu-west-1:s3 eu-west-1:lambda us-east-1:s3; do
        echo data | curl -s --http2 -w ' %{{http_version}} %{{http_code}}\\n' -T - \\
            --aws-sigv4 aws:amz:$scope -u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY \\
            https://{HOST}/key | tail -n 1; done""",
                      "--policy", "task.policy", "--secret", "AWS=@keys")
    assert task.ok().splitlines() == [receipt(b"data\n")[1] + " 2 200"] * 2 + [" 2 403"]


def test_a_presigned_url_works_inside(outgate, arrived):
    client = Client(outgate)
    query = (f"X-Amz-Algorithm={ALGORITHM}&X-Amz-Credential="
             f"{client.credential().replace('/', '%2F')}&X-Amz-Date=20991231T000000Z&versionId=7"
             f"&X-Amz-Expires=604800&X-Amz-SignedHeaders=host&X-Amz-Signature={'0' * 64}")
    assert outcome(client.ask(f"/key?{query}", host=HOST)) == receipt(b"")
    assert arrived()[0]["path"] == "/key?versionId=7"


@pytest.mark.parametrize("trailer", ["", "x-amz-checksum-crc32:AAAAAA=="])
def test_signed_chunks_are_signed_again_as_they_stream(outgate, arrived, trailer):
    client = Client(outgate)
    signer = Signer("placeholder", "20991231T000000Z", "20991231/eu-west-1/s3/aws4_request")
    signer.sign("", "")
    chunks = [b"a" * 65536, b"\r\n0;chunk-signature=" * 9000, b"c"]
    body = signer.encode(chunks, trailer)
    payload = f"X-Amz-Content-SHA256: {CHUNKS}{'-TRAILER' * bool(trailer)}"
    upload = client.start("/big", payload, f"Content-Length: {len(body)}").send(body[:100000])
    wait_for(arrived)
    assert outcome(upload.send(body[100000:]).response()) == receipt(b"".join(chunks))
    upload = client.start("/big", payload, "Transfer-Encoding: chunked")
    upload.send(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))
    assert outcome(upload.response()) == receipt(b"".join(chunks))
    for bad in body[:70000], body + b"more\r\n", b"400001" + body[5:200]:
        assert reason(client.call("/big", payload, body=bad)) == "bad_request"


def test_a_body_waits_for_its_digest_up_to_a_limit(outgate, arrived):
    client = Client(outgate)
    body, scope = b"x" * (20 << 20), "lambda/eu-west-1"
    upload = client.start("/", "Expect: 100-continue", f"Content-Length: {len(body)}", scope=scope)
    assert upload.response().status == 100
    upload.send(body)
    assert outcome([upload.response(), upload.response()][1]) == receipt(body)
    sized = client.start("/", f"Content-Length: {WAITING_MAX + 1}", scope=scope)
    assert reason(sized.response()) == "limit" and len(arrived()) == 1
    assert client.finish().attempts(limit="signed_body") == 1


@pytest.mark.stress
def test_bodies_that_wait_share_that_limit(outgate, arrived):
    client = Client(outgate)
    body, scope = b"x" * (WAITING_MAX * 3 // 4), "lambda/eu-west-1"
    sized = client.start("/", f"Content-Length: {len(body)}", scope=scope).send(body[1:])
    chunked = client.start("/", "Transfer-Encoding: chunked", scope=scope)
    assert reason(chunked.send(b"%x\r\n%s" % (len(body), body[:40 << 20])).response()) == "limit"
    assert outcome(sized.send(b"x").response()) == receipt(body)
    assert outcome(client.call("/", body=body, scope=scope)) == receipt(body)
    worker = client.box.task.worker_pid
    peak_kb = int(Path(f"/proc/{worker}/status").read_text().split("VmHWM:")[1].split()[0])
    print(f"figure: {peak_kb} kB")
    assert peak_kb < WAITING_MAX / 1024 + 32000 or is_sanitized(worker)


def test_other_keys_or_none_are_refused(outgate, arrived):
    client = Client(outgate)
    ours, theirs = client.authorization(), client.authorization(key_id="STRANGER")
    presigned = f"X-Amz-Algorithm={ALGORITHM}&X-Amz-Credential={client.credential(key_id='A')}"
    heads = [
        ("/",), ("/", theirs), ("/", ours, theirs), ("/", "Authorization: AWS STRANGER:c2ln"),
        ("/", "Authorization: Bearer token"), ("/", ours.replace("HMAC", "ECDSA-P256")),
        ("/", ours, "X-Amz-Security-Token: theirs"), ("/", ours, "x-amz-s3session-token: theirs"),
        ("/", ours, f"X-Amz-Content-SHA256: STREAMING-{ALGORITHM}-EVENTS"),
        ("/", ours, UNSIGNED, UNSIGNED), (f"/?{presigned}",), (f"/?{presigned}", ours),
        (f"/?X-Amz-Algorithm={ALGORITHM}&a;X-Amz-Credential={client.credential()}",),
        ("/?AWSAccessKeyId=A&Signature=s",), ("/?a=1;%61wsaccesskeyid=A", ours),
    ]
    refusals = [client.ask(*head, host=HOST, method="PUT") for head in heads] + [
        client.call("/", "Content-Type: Multipart/Form-Data; boundary=b", body=b"--b",
                    method="POST"),
        client.post(b"Action=Send&AWSAccessKeyId=A", UNSIGNED, scope="lambda/eu-west-1"),
        client.box.open("transparent", HOST, 80).send(request("/", HOST, theirs)).response(),
    ]
    assert [reason(each) for each in refusals] == ["other_credentials"] * len(refusals)
    assert arrived() == []
    assert client.finish().attempts(reason="other_credentials") == len(refusals)


def test_the_keys_sign_only_what_the_policy_and_its_ceiling_name(lab, outgate, arrived):
    outgate.write("ceiling", f"allow *\nsecret AWS {HOST} sigv4=s3/*,lambda/eu-west-1\n"
                  "secret AWS ok.test\n")
    client = Client(outgate, "--ceiling", "ceiling", policy=POLICY + "secret AWS ok.test\n")
    refusals = [
        *(client.call("/", scope=scope)
          for scope in ("s3/us-east-1", "iam/eu-west-1", "lambda/eu-north-1")),
        client.call("/", host="ok.test"), client.ask("/", f"X-Key: {client.key_id}"),
        client.call("/", method="TRACE"),
        client.box.open("transparent", HOST, 80).send(
            request("/", HOST, client.authorization())).response(),
    ]
    assert [reason(each) for each in refusals] == ["secret_misuse"] * len(refusals)
    assert arrived() == [] and lab.seen("http") == []
    assert client.call("/", f"X-Key: {client.key_id}", scope="lambda/eu-west-1").status == 200
    assert arrived()[0]["X-Key"] == client.key_id


def test_calls_that_answer_with_credentials_are_refused(outgate, arrived):
    client = Client(outgate)
    harmless = b"Action=GetCallerIdentity&Version=2011-06-15"
    refusals = [
        client.post(b"Action=GetSessionToken"), client.post(b"Action=AssumeRole", UNSIGNED),
        client.post(harmless + b"&%41ction=AssumeRole"), client.post(b"{}"),
        client.post(harmless, path="/?Action=AssumeRole"),
        client.post(harmless, "X-Amz-Target: STS.AssumeRole"),
        client.call("/?session", method="GET", scope="s3express/eu-west-1"),
        client.call("/v20180820/accessgrantsinstance/dataaccess", method="GET"),
    ]
    assert all("would hold real credentials" in each.text for each in refusals), refusals
    assert arrived() == []
    assert outcome(client.post(harmless)) == receipt(harmless)


def test_a_request_that_is_refused_for_its_body_counts_as_no_bytes(outgate, arrived):
    client = Client(outgate)
    assert reason(client.post(b"Action=AssumeRole")) == "secret_misuse" and arrived() == []
    assert client.finish().one("close")["sent"] == 0


def test_an_error_page_gives_back_no_key_token_or_signature(outgate, arrived):
    client = Client(outgate)
    response = client.call("/complain", method="GET")
    got, signature = response.text + str(response.headers), arrived()[0]["Authorization"][-64:]
    assert response.status == 400 and f"Credential={client.key_id}/" in response.text
    assert [text for text in (KEY_ID, signature, TOKEN[20:60], TOKEN[20:60].encode().hex(" "))
            if text in got] == []


@pytest.mark.parametrize("coding", ["gzip", "br", "aws-chunked"])
def test_an_object_comes_back_byte_for_byte(outgate, arrived, coding):
    client = Client(outgate)
    data = gzip.compress(KEY_ID.encode() * 9000, 0)
    client.call("/key", f"Content-Encoding: {coding}", body=data)
    whole = client.call("/key", method="GET")
    part = client.call("/key", "Range: bytes=100-199", method="GET")
    assert whole.text.encode("latin-1") == data and whole.headers["Content-Encoding"] == coding
    assert part.text.encode("latin-1") == data[100:200]
    assert arrived()[-1]["Range"] == "bytes=100-199"


def test_no_key_comes_back_in_an_object(outgate, arrived):
    client = Client(outgate)
    client.call("/key", f"X-Amz-Meta-Key: {client.key_id}", body=client.key_id.encode())
    assert arrived()[0]["X-Amz-Meta-Key"] == client.call("/key", method="GET").text == client.key_id
    # Object Lambda writes an object for each request, and may quote that.
    client.call("/key", body=KEY_ID.encode())
    assert client.call("/key", method="GET", scope="s3-object-lambda/a").text == client.key_id


def test_keys_come_from_the_environment_and_from_a_file_that_changes(outgate, arrived):
    outgate.env.update(VARIABLES)
    client = Client(outgate, source="AWS")
    assert client.call("/").status == 200
    client.finish()

    path = outgate.mkdir("outside") / "keys"
    path.write_text(KEYS)
    client = Client(outgate, source=f"AWS=@{path}")
    second, (secret_key, _) = list(aws_server.KEYS.items())[1]
    outgate.write("new", f"\ufeff[other]\r\naws_session_token = no\r\n[default]\r\n"
                  f"aws_access_key_id = {second}\r\naws_secret_access_key={secret_key}")
    (outgate.work / "new").rename(path)
    wait_for(lambda: client.call("/").status != 200 or second in arrived()[-1]["Authorization"])
    assert client.call("/").status == 200


def test_the_workload_cannot_slip_its_own_keys_into_the_file(outgate, arrived):
    outgate.write("keys", KEYS)
    outgate.write("task.policy", POLICY)
    task = outgate.start("--policy", "task.policy", "--secret", "AWS=@keys", "--", "sh", "-c", f"""
        printf 'AWS_ACCESS_KEY_ID=STRANGER\\nAWS_SECRET_ACCESS_KEY=s' >draft; echo ready; read _
        curl -s --aws-sigv4 aws:amz:eu-west-1:s3 -u $AWS:$AWS https://{HOST}/""")
    task.expect("ready")
    # A copy, since a rename of the workload's own file would end the task.
    (outgate.work / "keys").write_text((outgate.work / "draft").read_text())
    wait_for(lambda: task.log.find("secret"))
    task.wait("\n").ok()
    assert KEY_ID in arrived()[0]["Authorization"] and "keep AWS keys outside" in task.stderr


@pytest.mark.root
def test_only_the_worker_keeps_keys_from_the_environment(outgate):
    outgate.env.update(VARIABLES)
    task = Client(outgate, "--task", "keys", "--secret-command", "B=echo other-value",
                  "--ask-command", "false", source="AWS").box.task
    assert "MADEUP" not in outgate("exec", "keys", "--", "env").ok()
    if is_sanitized(task.pid):
        pytest.skip("the sanitizer keeps copies")
    others = look_at({task.pid, *descendants(task.pid)} - {task.worker_pid}, memory_of)
    assert others[task.pid] and others[task.dialler_pid]
    for pid, parts in others.items():
        memory = b"".join(parts)
        assert not [name for name, value in VARIABLES.items() if value[-12:].encode() in memory], (
            Path(f"/proc/{pid}/comm").read_text())


@pytest.mark.root
def test_neither_env_nor_a_vmm_gets_the_real_keys(outgate):
    outgate.env.update(VARIABLES)
    outgate.write("task.policy", POLICY)
    for source in ["--secret", "AWS"], ["--secret-command", "AWS=env"]:
        for name in VARIABLES:
            task = outgate.run("--policy", "task.policy", *source, "--env", name, "--", "env")
            assert (task.returncode, task.stdout) == (125, "") and f"--env {name}" in task.stderr
        seen = outgate("create", "--tap", "--policy", "task.policy", *source, "--", "env").ok()
        assert not any(value in seen for value in VARIABLES.values())


@pytest.mark.parametrize("keys, complaint", [
    (SECRET_KEY, "neither AccessKeyId"), (KEYS[:-1], "not sound JSON"),
    (f"[a]\naws_secret_access_key={SECRET_KEY}\n[b]\n", "several profiles")])
def test_what_is_no_set_of_keys_stops_the_start(outgate, keys, complaint):
    outgate.write("keys", keys)
    outgate.write("task.policy", POLICY)
    task = outgate.run("--policy", "task.policy", "--secret", "AWS=@keys", "--", "true")
    assert task.returncode != 0 and complaint in task.stderr and SECRET_KEY not in task.stderr


def test_the_policy_tools_know_the_scopes(outgate, arrived):
    client = Client(outgate)
    client.call("/a")
    client.call("/b", scope="s3/us-east-1")
    client.ask("/c", host=HOST)
    client.finish()
    log = client.box.task.log_path
    outgate.write("next.policy", f"allow {HOST}\nsecret AWS {HOST} sigv4=s3/us-*,iam/*\n")
    outgate("policy", "replay", "--policy", "task.policy", log).ok()
    changes = outgate("policy", "replay", "--policy", "next.policy", log).stdout
    assert "/a" in changes and "/b" in changes and "/c" not in changes
    assert "sigv4=lambda/eu-*,s3-object-lambda/*,s3/eu" in outgate("policy", "suggest", log).ok()
    diff = outgate("policy", "diff", "task.policy", "next.policy").stdout
    assert f"opens   {HOST}:443  the secret AWS, to sign for s3/us-*" in diff
    outgate.write("open.policy", f"allow {HOST}\n")
    assert "other AWS keys" in outgate("policy", "diff", "next.policy", "open.policy").stdout
    check = outgate("policy", "check", "--ceiling", "task.policy", "next.policy")
    assert "new_credentials" in check.stdout and "all of this sigv4=" in check.stdout

"""The AWS CLI and boto3, Debian's and a current one, against MinIO, which checks signatures."""

import base64
import filecmp
import json
import os
import re
import subprocess
import sys
import zlib
from pathlib import Path

import aws_server
import pytest
from aws_server import CHUNKS, Signer, sha256
from inspected import Inspected
from lab import net
from lab.client import wait_for
from lab.sandbox import request
from pages import ROOT

PEERS = Path(os.environ["LAB_AWS"])
REGION, BUCKET = "eu-west-1", "acme-builds"
S3, STS = f"s3.{REGION}.amazonaws.com", f"sts.{REGION}.amazonaws.com"
OWNER = {"AWS_ACCESS_KEY_ID": "MADEUPKEYID7Q2M4X9ZB", "AWS_SECRET_ACCESS_KEY": "made-up-5b2d4086"}
SETTINGS = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": REGION,
            "AWS_CA_BUNDLE": str(net.CA), "AWS_STS_REGIONAL_ENDPOINTS": "regional"}
GLOBAL = f"{BUCKET}.s3.amazonaws.com"  # for which Debian's boto3 presigns
RULES = ["--allow", f".{S3} secret=AWS sigv4=s3/{REGION}",
         "--allow", f"{GLOBAL} secret=AWS sigv4=s3/{REGION}",
         "--allow", f"{STS} secret=AWS sigv4=sts/{REGION}"]
PROGRAMS = {"debian": Path("/usr/bin"), "current": PEERS / "bin"}


@pytest.fixture
def keys(lab, outgate):
    """Starts MinIO with a bucket, and leaves temporary keys from its STS in the file `keys`."""
    sites = {name: lab.site(name) for name in (S3, f"{BUCKET}.{S3}", GLOBAL, STS)}
    address, folder = sites[S3][0], lab.folder()
    for name, (_, pem) in sites.items():
        lab.dns(name, address)
        own = folder / "certs" / ("" if name == S3 else name)
        own.mkdir(parents=True)
        for block, kind in re.findall(r"(?s)(-+BEGIN ([A-Z ]+)-.*?END \2-+\n)", pem.read_text()):
            (own / ("public.crt" if kind == "CERTIFICATE" else "private.key")).write_text(block)
    # MinIO binds only to an address that a link has.
    on_internet = "nsenter", "--net=/run/netns/internet", "ip", "address"
    lab.admin(*on_internet, "add", address, "dev", "lo")
    lab.undo.callback(lab.admin, *on_internet, "del", f"{address}/32", "dev", "lo")
    output = lab.serve([
        "env", f"MINIO_ROOT_USER={OWNER['AWS_ACCESS_KEY_ID']}",
        f"MINIO_DOMAIN={S3},s3.amazonaws.com",
        f"MINIO_ROOT_PASSWORD={OWNER['AWS_SECRET_ACCESS_KEY']}", f"MINIO_SITE_REGION={REGION}",
        "MINIO_UPDATE=off", "MINIO_BROWSER=off", f"HOME={folder}", PEERS / "bin/minio", "server",
        "--address", f"{address}:443", "--certs-dir", folder / "certs", folder / "data",
    ], address, 443)
    wait_for(lambda: "API:" in output.read_text())
    made = subprocess.run(["/usr/bin/python3", "-c", f"""if True:
        import boto3, json
        boto3.client("s3").create_bucket(Bucket="{BUCKET}")
        role = boto3.client("sts").assume_role(RoleArn="arn:aws:iam::0:role/x",
                                               RoleSessionName="job")
        print(json.dumps({{**role["Credentials"], "Version": 1}}, default=lambda t: t.isoformat()))
        """], env={**OWNER, **SETTINGS}, stdout=subprocess.PIPE, text=True, check=True).stdout
    outgate.write("keys", made)
    return [json.loads(made)[name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")]


def sandbox(outgate, programs, script):
    return outgate.sh(f"set -e; export PATH={programs}:$PATH\n{script}", *RULES, "--ro", PEERS,
                      "--secret", "AWS=@keys", "--env", f"AWS_DEFAULT_REGION={REGION}",
                      "--env", "AWS_STS_REGIONAL_ENDPOINTS=regional")


def assert_unseen(keys, task):
    seen = task.stdout + task.stderr + task.log_path.read_text()
    assert [key for key in keys if key in seen] == []


@pytest.mark.timeout(600)
@pytest.mark.parametrize("release", PROGRAMS)
def test_the_cli(outgate, keys, release):
    task = sandbox(outgate, PROGRAMS[release], f"""
        head -c 40000000 /dev/urandom >big
        aws s3 cp --quiet big 's3://{BUCKET}/a b/big+1'
        aws s3 cp - s3://{BUCKET}/piped <big
        aws s3 sync --quiet s3://{BUCKET} back
        curl -fsS "$(aws s3 presign s3://{BUCKET}/piped)" >presigned
        ! aws sts get-session-token || exit
        ! AWS_ACCESS_KEY_ID=STRANGER aws s3api put-object --bucket {BUCKET} --key a || exit
        ! aws s3 ls --no-sign-request s3://{BUCKET} || exit
        env""")
    task.ok()
    for name in "back/a b/big+1", "back/piped", "presigned":
        assert filecmp.cmp(outgate.work / "big", outgate.work / name, shallow=False)
    assert [record["reason"] for record in task.log.find("http", verdict="deny")][:3] == [
        "secret_misuse", "other_credentials", "other_credentials"]
    assert "would hold real credentials" in task.stderr and "other keys" in task.stderr
    assert_unseen(keys, task)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("release", PROGRAMS)
def test_boto3(outgate, keys, release):
    outgate.write("job.py", Path(__file__).with_name("boto_job.py").read_text())
    task = sandbox(outgate, PROGRAMS[release], f"python3 job.py {BUCKET}")
    assert task.ok() == "other_credentials\n"
    assert_unseen(keys, task)


@pytest.mark.parametrize("trailer", ["", "x-amz-checksum-crc32:{crc}"])
def test_signed_chunks(outgate, keys, trailer):
    """As the SDKs for Java and .NET send them. The clients above never do over TLS."""
    client = Inspected(outgate, "", *RULES, "--secret", "AWS=@keys")
    time, scope = "20991231T000000Z", f"20991231/{REGION}/s3/aws4_request"
    signer, chunks = Signer("placeholder", time, scope), [b"a" * 65536] * 40 + [b"end"]
    data, path = b"".join(chunks), f"/{BUCKET}/chunked"
    crc = base64.b64encode(zlib.crc32(data).to_bytes(4, "big")).decode()
    authorization = (f"Authorization: AWS4-HMAC-SHA256 Credential={client.env['AWS']}/{scope}, "
                     f"SignedHeaders=host, Signature={signer.sign('', '')}")
    body = signer.encode(chunks, trailer.format(crc=crc))
    response = client.open(S3).send(request(
        path, S3, authorization, f"X-Amz-Content-SHA256: {CHUNKS}{'-TRAILER' * bool(trailer)}",
        "Content-Encoding: aws-chunked", f"X-Amz-Decoded-Content-Length: {len(data)}",
        f"Content-Length: {len(body)}", *["X-Amz-Trailer: x-amz-checksum-crc32"] * bool(trailer),
        method="PUT")).send(body).response()
    assert response.status == 200, response.text
    assert client.ask(path, authorization, host=S3).text.encode() == data


@pytest.mark.parametrize("release", PROGRAMS)
def test_a_service_that_signs_the_digest_of_its_body(lab, outgate, release):
    """MinIO has none, so the mock checks these: first from boto3 itself, to check the mock."""
    host = f"lambda.{REGION}.amazonaws.com"
    address, pem = lab.site(host)
    lab.serve([sys.executable, aws_server.__file__, address, pem, os.devnull], address, 443)
    real = {"AWS_ACCESS_KEY_ID": aws_server.KEY_ID, "AWS_SESSION_TOKEN": aws_server.TOKEN,
            "AWS_SECRET_ACCESS_KEY": aws_server.SECRET_KEY, **SETTINGS}
    command = [PROGRAMS[release] / "python3", "-c", """if True:
        import boto3
        print(boto3.client("lambda").invoke(FunctionName="arn:aws:lambda:a:1:function:f",
            Qualifier="$LATEST", Payload=b"x" * 6000000)["Payload"].read().decode())"""]
    direct = subprocess.run(command, env=real, stdout=subprocess.PIPE, text=True).stdout
    task = outgate.run("--allow", f"{host} secret=AWS sigv4=lambda/*", "--secret", "AWS", "--ro",
                       PEERS, "--env", "AWS_DEFAULT_REGION", "--", *command, env=real)
    assert task.ok() == direct == f"6000000 {sha256(b'x' * 6000000)}\n"


def test_the_example_serves_a_role_to_a_sandbox(lab, outgate, keys):
    """The role comes from a profile, through the same command that would ask the metadata."""
    folder = outgate.mkdir("role")
    (outgate.work / "keys").rename(folder / "keys")
    outgate.write(folder / "config", f"[default]\ncredential_process = cat {folder}/keys\n")
    outgate.write("job.sh", (ROOT / "examples/aws-role.sh").read_text(), 0o755)
    task = outgate.spawn(
        "./job.sh", BUCKET, REGION, "sh", "-c",
        f"aws s3 cp job.sh s3://{BUCKET}/ && aws s3 ls s3://{BUCKET}; env",
        env={**SETTINGS, "AWS_CONFIG_FILE": str(folder / "config")}).wait()
    assert " job.sh\n" in task.ok()
    assert [key for key in keys if key in task.stdout + task.stderr] == []

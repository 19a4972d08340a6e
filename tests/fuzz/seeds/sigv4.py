"""Signed requests with each kind of body, a presigned URL, and files of keys."""

ALGORITHM, HEX = "AWS4-HMAC-SHA256", "0" * 64
CHUNKS = f"3;chunk-signature={HEX}\r\nabc\r\n0;chunk-signature={HEX}\r\n"


def seeds():
    for service, field, body in [
        ("s3", "X-Amz-Content-SHA256: UNSIGNED-PAYLOAD", ""),
        ("s3", f"X-Amz-Content-SHA256: STREAMING-{ALGORITHM}-PAYLOAD", CHUNKS + "\r\n"),
        ("s3", f"X-Amz-Content-SHA256: STREAMING-{ALGORITHM}-PAYLOAD-TRAILER",
         f"{CHUNKS}a:b\r\nx-amz-trailer-signature:{HEX}\r\n\r\n"),
        ("sts", "Content-Type: application/x-www-form-urlencoded", "Action=GetCallerIdentity"),
    ]:
        credential = f"Credential=id/20300101/eu-west-1/{service}/aws4_request"
        rest = f"HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n{field}\r\n"
        yield (f"\r\nPUT /a/../%20?b=+&a {rest}Authorization: {ALGORITHM} {credential}, Signature=0"
               f"\r\nX-Amz-A: 1  2\r\nx-amz-a: 3\r\n\r\n{body}").encode()
        yield f"PUT /?X-Amz-Algorithm={ALGORITHM}&X-Amz-{credential} {rest}\r\n{body}".encode()
    yield b'{"Credentials": {"AccessKeyId": "a", "SecretAccessKey": "b", "Token": "c"}}'
    yield b"[a]\n[default]\r\naws_access_key_id = a\nexport AWS_SECRET_ACCESS_KEY='b'\n"

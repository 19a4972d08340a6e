"""What programs do with boto3, in the sandbox. Usage: BUCKET."""

import gzip
import io
import os
import sys
import urllib.error
import urllib.request

import boto3
from botocore.config import Config

bucket, data = sys.argv[1], os.urandom(20 << 20)
s3 = boto3.client("s3", config=Config(signature_version="s3v4", s3={"addressing_style": "virtual"}))

for key in "a b+c=d&e%20f", "é/日本/~!*'()", "deep/er/key?#;":
    s3.put_object(Bucket=bucket, Key=key, Body=key.encode(), Metadata={"note": "a   b"})
    assert s3.get_object(Bucket=bucket, Key=key)["Body"].read() == key.encode()
    listed = s3.list_objects_v2(Bucket=bucket, Prefix=key[:4])["Contents"]
    assert [each["Key"] for each in listed] == [key]

s3.upload_fileobj(io.BytesIO(data), bucket, "parts")
s3.download_fileobj(bucket, "parts", back := io.BytesIO())
assert back.getvalue() == data
s3.put_object(Bucket=bucket, Key="trailer", Body=io.BytesIO(data), ChecksumAlgorithm="SHA256")
assert s3.get_object(Bucket=bucket, Key="trailer", ChecksumMode="ENABLED")["Body"].read() == data
assert s3.get_object(Bucket=bucket, Key="parts", PartNumber=2)["Body"].read() in data

packed = gzip.compress(data[:100000])
s3.put_object(Bucket=bucket, Key="packed", Body=packed, ContentEncoding="gzip")
assert s3.get_object(Bucket=bucket, Key="packed")["Body"].read() == packed
assert s3.get_object(Bucket=bucket, Key="packed", Range="bytes=5-9")["Body"].read() == packed[5:10]
s3.copy_object(Bucket=bucket, Key="copy", CopySource=f"{bucket}/packed")
s3.delete_objects(Bucket=bucket, Delete={"Objects": [{"Key": "packed"}]})

url = s3.generate_presigned_url("get_object", {"Bucket": bucket, "Key": "copy"})
assert urllib.request.urlopen(url).read() == packed
try:
    urllib.request.urlopen(url.partition("?")[0])
except urllib.error.HTTPError as error:
    print(error.headers["X-Outgate-Reason"])

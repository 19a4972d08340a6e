#!/bin/sh
# A job that uses one bucket with the host's role, and can reach neither the keys nor metadata.
#
#     examples/aws-role.sh BUCKET REGION COMMAND...
#
# The AWS CLI finds the role outside the sandbox, as it would for you: in the instance's metadata, a
# pod's token, or a profile. outgate asks it again every five minutes, and signs each request.
set -eu

bucket=$1 region=$2
shift 2

exec outgate run --secret-command 'AWS=aws configure export-credentials' \
	--allow "$bucket.s3.$region.amazonaws.com:443 secret=AWS sigv4=s3/$region" \
	--allow "sts.$region.amazonaws.com:443 secret=AWS sigv4=sts/$region" \
	--env "AWS_DEFAULT_REGION=$region" --env "AWS_REGION=$region" \
	--env AWS_STS_REGIONAL_ENDPOINTS=regional --env AWS_EC2_METADATA_DISABLED=true -- "$@"

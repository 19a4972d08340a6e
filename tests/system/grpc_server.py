"""The service lab.Echo, whose messages are plain bytes."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc


def token(context):
    return dict(context.invocation_metadata())["authorization"]


def tell(request, context):
    print(token(context), flush=True)
    context.send_initial_metadata([("first", token(context))])
    context.set_trailing_metadata([("last", token(context)), ("last-bin", token(context).encode())])
    return token(context).encode()


def fail(request, context):
    context.abort(grpc.StatusCode.UNAUTHENTICATED, f"no such token: {token(context)}")


def main(address, pem):
    server, pem = grpc.server(ThreadPoolExecutor(8)), Path(pem).read_bytes()
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("lab.Echo", {
        "One": grpc.unary_unary_rpc_method_handler(lambda request, _: request[::-1]),
        "Split": grpc.unary_stream_rpc_method_handler(lambda request, _: iter(request.split())),
        "Join": grpc.stream_unary_rpc_method_handler(lambda requests, _: b"".join(requests)),
        "Talk": grpc.stream_stream_rpc_method_handler(
            lambda requests, _: (request.upper() for request in requests)),
        "First": grpc.stream_unary_rpc_method_handler(lambda requests, _: next(requests)),
        "Tell": grpc.unary_unary_rpc_method_handler(tell),
        "Fail": grpc.unary_unary_rpc_method_handler(fail),
    })])
    server.add_secure_port(f"{address}:443", grpc.ssl_server_credentials([(pem, pem)]))
    server.start()
    server.wait_for_termination()


main(*sys.argv[1:])

"""A mock of Anthropic's Messages API and of OpenAI's Responses API.

    model_api.py ADDRESS PEM KEY COMMAND RECORD

Its model has the agent run COMMAND, and then says that it is done. It serves only those who show
KEY, and appends each request to RECORD as a line of JSON.
"""

import json
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ADDRESS, PEM, KEY, COMMAND, RECORD = sys.argv[1:]
DONE = "The greeting is mended."


def messages(request):
    tools = [tool["name"] for tool in request.get("tools", [])]
    calls = "Bash" in tools and '"tool_result"' not in json.dumps(request["messages"])
    if calls:
        block = dict(type="tool_use", id="toolu_1", name="Bash", input={})
        delta = dict(type="input_json_delta", partial_json=json.dumps({"command": COMMAND}))
    else:
        block, delta = dict(type="text", text=""), dict(type="text_delta", text=DONE)
    usage = dict(input_tokens=1, output_tokens=1)
    return [
        dict(type="message_start", message=dict(id="msg_1", type="message", role="assistant",
                                                model=request["model"], content=[], usage=usage)),
        dict(type="content_block_start", index=0, content_block=block),
        dict(type="content_block_delta", index=0, delta=delta),
        dict(type="content_block_stop", index=0),
        dict(type="message_delta", delta=dict(stop_reason="tool_use" if calls else "end_turn"),
             usage=usage),
        dict(type="message_stop"),
    ]


def responses(request):
    if any(item.get("type") == "function_call_output" for item in request["input"]):
        item = dict(type="message", id="msg_1", role="assistant",
                    content=[dict(type="output_text", text=DONE)])
    else:
        item = dict(type="function_call", call_id="call_1", name="exec_command",
                    arguments=json.dumps({"cmd": COMMAND}))
    return [
        dict(type="response.created", response=dict(id="resp_1")),
        dict(type="response.output_item.done", item=item),
        dict(type="response.completed", response=dict(id="resp_1")),
    ]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def reply(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(text.encode()))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(text.encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        path = self.path.split("?")[0]
        model = {"/v1/messages": messages, "/v1/responses": responses}.get(path)
        has_key = (self.headers["x-api-key"] == KEY or
                   self.headers["Authorization"] == f"Bearer {KEY}")
        with open(RECORD, "a") as record:
            record.write(json.dumps(dict(path=path, has_key=has_key, body=body)) + "\n")
        if not model or not has_key:
            return self.reply(401 if model else 404, "application/json", "{}")
        self.reply(200, "text/event-stream", "".join(
            f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
            for event in model(json.loads(body))))

    do_GET = do_HEAD = do_POST


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(PEM)
server = ThreadingHTTPServer((ADDRESS, 443), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()

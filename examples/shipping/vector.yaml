# Copies every log line, byte for byte, to another machine, where `outgate log verify` still works
# and a deleted file shows. Give Vector's user the group that tasks name with --group.
data_dir: /var/lib/vector

sources:
  outgate:
    type: file
    include: [/var/log/outgate/**/*.jsonl]
    read_from: beginning
    # A start record holds the whole policy, and a longer line would be dropped.
    max_line_bytes: 16777216

sinks:
  archive:
    type: http
    inputs: [outgate]
    uri: https://logs.example.com/outgate
    encoding:
      codec: text
    framing:
      method: newline_delimited
    # One request at a time keeps each task's lines in order.
    request:
      concurrency: 1

# Feeds Elasticsearch. A restart exports the last day again; event.id keeps records from doubling.
sources:
  outgate:
    type: exec
    mode: streaming
    command: [outgate, log, export, --format, ecs, --follow, --since, 1d, /var/log/outgate]
    include_stderr: false
    decoding:
      codec: bytes

transforms:
  parsed:
    type: remap
    inputs: [outgate]
    source: |
      . = parse_json!(.message)
      .document_id = .event.id

sinks:
  elasticsearch:
    type: elasticsearch
    inputs: [parsed]
    endpoints: [https://elasticsearch.example.com:9200]
    id_key: document_id
    bulk:
      index: outgate

columns:
  event_id: {required: true, is: uuid}
  at: {type: timestamp, format: epoch_ms, required: true}
  ip: {is: ipv4}
  method: {repair: [upper], in: [GET, POST]}
  url: {pattern: 'https://shop\.example\.com/\S*', max_length: 2000}
  status: {type: int, min: 100, max: 599}
  bytes: {type: int, nulls: ["-"], min: 0}
  agent: {required: true}
gates:
  - {metric: rejected, max: 1%}

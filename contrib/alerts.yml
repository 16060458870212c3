# Prometheus rules for the figures of `ringspool record --metrics`.
groups:
  - name: ringspool
    rules:
      - alert: RingspoolNotRecording
        expr: time() - ringspool_heartbeat_timestamp_seconds > 60 or ringspool_recording == 0
        for: 2m
        annotations:
          summary: The recorder on {{ $labels.instance }} has stopped, or its events are disabled.
      - alert: RingspoolLosingSamples
        expr: rate(ringspool_lost_samples_total[10m]) > 0.01 * rate(ringspool_samples_total[10m])
        for: 10m
        annotations:
          summary: The recorder on {{ $labels.instance }} loses more than 1% of its samples.
      - alert: RingspoolBacklogFilling
        expr: ringspool_backlog_bytes > 0.5 * ringspool_backlog_limit_bytes
        for: 1m
        annotations:
          summary: The disk of {{ $labels.instance }} is stalled, or too slow for the samples.
      - alert: RingspoolShippingBehind
        expr: ringspool_segments_waiting > 3
        for: 30m
        annotations:
          summary: Segments on {{ $labels.instance }} are waiting to be shipped.
      - alert: RingspoolDroppedUnshipped
        expr: increase(ringspool_segments_dropped_unshipped_total[1h]) > 0
        annotations:
          summary: The budget on {{ $labels.instance }} dropped segments before they were shipped.

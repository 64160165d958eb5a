# An HTTP service that counts its requests by status code, and has a histogram of their duration.
# Change the two metric names and the label `code` to yours. `rollgate start --dry-run` shows what each query returns.
version: 1
warmUp: 1m
interval: 15s
metrics:
  # A pod that has never failed may have no series for 5xx. The `or` gives it a zero.
  - name: errors
    query: |
      (
        sum by (pod) (rate(http_requests_total{namespace="$namespace", pod=~"$name-.*", code=~"5.."}[1m]))
        or 0 * sum by (pod) (rate(http_requests_total{namespace="$namespace", pod=~"$name-.*"}[1m]))
      )
      / sum by (pod) (rate(http_requests_total{namespace="$namespace", pod=~"$name-.*"}[1m]))
    # With both, it fails on three times the old pods' share, and on 5% whatever theirs is.
    tolerance: 3
    max: 0.05
  - name: latency
    query: |
      histogram_quantile(0.99, sum by (pod, le) (
        rate(http_request_duration_seconds_bucket{namespace="$namespace", pod=~"$name-.*"}[1m])
      ))
  - name: requests
    query: sum by (pod) (rate(http_requests_total{namespace="$namespace", pod=~"$name-.*"}[1m]))
    worse: lower
    tolerance: 2
alerts: '{severity="critical", namespace="$namespace"}'

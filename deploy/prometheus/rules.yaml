# Scrape each replica as the job `reach`. Check with: promtool test rules rules.test.yaml
groups:
  - name: agent-reach
    rules:
      - alert: ReachReplicaDown
        expr: up{job="reach"} == 0 or absent(up{job="reach"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: A replica cannot be scraped.}

      - alert: ReachStoreDown
        expr: reach_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot reach the store, so it takes no messages."}

      - alert: ReachChannelDown
        expr: min by (tenant, channel) (reach_channel_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The channel {{ $labels.channel }} of {{ $labels.tenant }} is down."}

      - alert: ReachConfigRefused
        expr: reach_config_in_force == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The last edit of the config is not in force, and a restart would fail."}

      - alert: ReachToolFailing
        expr: |
          sum by (tenant, tool) (increase(reach_tool_calls_total{status=~"error|timeout|unknown"}[5m]))
            / (sum by (tenant, tool) (increase(reach_tool_calls_total{status!~"denied|aborted"}[5m])) >= 10) > 0.1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.tool }} of {{ $labels.tenant }} succeeds in under 90% of its calls."}

      - alert: ReachSlowReplies
        expr: |
          sum by (tenant) (increase(reach_turn_seconds_sum[5m]))
            / (sum by (tenant) (increase(reach_turn_seconds_count[5m])) >= 10) > 5
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Replies in {{ $labels.tenant }} take over 5 seconds on average."}

      - alert: ReachModelFailing
        expr: |
          sum by (tenant, model) (increase(reach_model_requests_total{outcome!="ok"}[5m]))
            / (sum by (tenant, model) (increase(reach_model_requests_total[5m])) >= 5) > 0.5
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Most requests of {{ $labels.tenant }} to {{ $labels.model }} fail."}

      # A counter's series starts at 1, which is no increase, so these two also look for a series that is new.
      - alert: ReachRepliesUndelivered
        expr: |
          increase(reach_deliveries_total{outcome="undelivered"}[15m]) > 0
            or (reach_deliveries_total{outcome="undelivered"} unless reach_deliveries_total offset 15m)
        labels: {severity: warning}
        annotations: {summary: "A reply on {{ $labels.channel }} was given up: see `reach outbox list`."}

      - alert: ReachOutcomeUnknown
        expr: |
          increase(reach_tool_calls_total{status="unknown"}[15m]) > 0
            or (reach_tool_calls_total{status="unknown"} unless reach_tool_calls_total offset 15m)
        labels: {severity: warning}
        annotations: {summary: "A call of {{ $labels.tool }} may or may not have happened: see `reach calls unknown`."}

rule_files: [rules.yaml]
tests:
  - name: faults raise alerts, and refusals or a few calls do not
    interval: 1m
    input_series:
      - {series: 'up{job="reach", instance="one"}', values: 1x30}
      - {series: 'reach_tool_calls_total{tenant="acme", tool="failing", status="ok"}', values: 0+8x30}
      - {series: 'reach_tool_calls_total{tenant="acme", tool="failing", status="timeout"}', values: 0+2x30}
      - {series: 'reach_tool_calls_total{tenant="acme", tool="refusing", status="refused"}', values: 0+9x30}
      - {series: 'reach_tool_calls_total{tenant="acme", tool="rare", status="error"}', values: 0+1x30}
      - {series: 'reach_tool_calls_total{tenant="acme", tool="write", status="unknown"}', values: _x8 1x22}
      - {series: 'reach_turn_seconds_sum{tenant="acme"}', values: 0+60x30}
      - {series: 'reach_turn_seconds_count{tenant="acme"}', values: 0+10x30}
      - {series: 'reach_turn_seconds_sum{tenant="quick"}', values: 0+40x30}
      - {series: 'reach_turn_seconds_count{tenant="quick"}', values: 0+10x30}
    promql_expr_test:
      - expr: count by (alertname, tenant, tool) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="ReachToolFailing", tenant="acme", tool="failing"}', value: 1}
          - {labels: '{alertname="ReachOutcomeUnknown", tenant="acme", tool="write"}', value: 1}
          - {labels: '{alertname="ReachSlowReplies", tenant="acme"}', value: 1}
      - expr: ALERTS{alertname="ReachOutcomeUnknown"}
        eval_time: 28m
        exp_samples: []

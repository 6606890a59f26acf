# For `promtool test rules`. In each case some series must fire, and the others must stay quiet.
rule_files: [../../config/alerts.yml]
tests:
  - name: A daemon that stays away, but not a restart or another job
    interval: 1m
    input_series:
      - series: 'up{job="wakegate-policyd", instance="a"}'
        values: 1 0x10
      - series: 'up{job="wakegate-gateway", instance="b"}'
        values: 1x8 0 0
      - series: 'up{job="node", instance="c"}'
        values: 0x10
    alert_rule_test:
      - alertname: WakegateDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, job: wakegate-policyd, instance: a }
            exp_annotations:
              summary: >-
                a does not answer. See that the daemon runs, and read its log.

  - name: A gateway that stays without policyd, but not a restart of policyd
    interval: 1m
    input_series:
      - series: 'wakegate_gateway_policyd_connected{instance="a"}'
        values: 0x10
      - series: 'wakegate_gateway_policyd_connected{instance="b"}'
        values: 1x9 0
    alert_rule_test:
      - alertname: WakegateCannotWake
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: >-
                The gateway at a has lost policyd, and wakes nothing. Start policyd, or mend the
                way to it.

  - name: A service that fails between its attempts, but not one that recovered, or a preview
    interval: 1m
    input_series:
      - series: 'wakegate_service_state{service="loops", state="failed"}'
        values: 1 0 1 0 1 0 1 0 1 0 0
      - series: 'wakegate_service_state{service="loops", state="awake"}'
        values: 0x10
      - series: 'wakegate_service_state{service="mended", state="failed"}'
        values: 1x9 0
      - series: 'wakegate_service_state{service="mended", state="awake"}'
        values: 0x9 1
      - series: 'wakegate_service_state{service="blog.*", state="failed"}'
        values: 3x10
    alert_rule_test:
      - alertname: WakegateServiceFails
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, service: loops, state: failed }
            exp_annotations:
              summary: >-
                loops does not start. Run `wakegate why loops`.

  - name: Lasting overload, but not a burst or a stranger's host name
    interval: 1m
    input_series:
      - series: 'wakegate_gateway_refusals_total{cause="queue_full"}'
        values: 0+5x20
      - series: 'wakegate_gateway_refusals_total{cause="wait_over"}'
        values: 0x17 50x2
      - series: 'wakegate_gateway_refusals_total{cause="no_route"}'
        values: 0+100x20
    alert_rule_test:
      - alertname: WakegateRefusesRequests
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, cause: queue_full }
            exp_annotations:
              summary: >-
                Clients keep getting 503 (queue_full). Find the service that holds them with
                `wakegate status`, and give it more copies or a longer wait.

  - name: A wake every few minutes, but not a few an hour, or previews
    interval: 1m
    input_series:
      - series: 'wakegate_service_wakes_total{service="pinged", outcome="ready"}'
        values: 0+0.25x180
      - series: 'wakegate_service_wakes_total{service="calm", outcome="ready"}'
        values: 0+0.0625x180
      - series: 'wakegate_service_wakes_total{service="blog.*", outcome="ready"}'
        values: 0+5x180
    alert_rule_test:
      - alertname: WakegateServiceWakesOften
        eval_time: 3h
        exp_alerts:
          - exp_labels: { severity: info, service: pinged, outcome: ready }
            exp_annotations:
              summary: >-
                pinged wakes over 10 times an hour. See what wakes it with `wakegate why pinged`,
                and ignore that or raise its idle_seconds.

  - name: A line that never empties, but not taking turns
    interval: 1m
    input_series:
      - series: 'wakegate_capacity_waiting_services{instance="a"}'
        values: 2x20
      - series: 'wakegate_capacity_waiting_services{instance="b"}'
        values: 1x9 0 1x9
    alert_rule_test:
      - alertname: WakegateLacksRoom
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: >-
                Services wait for room. Find them with `wakegate status`, and raise [capacity] or
                lower their limits.

  - name: An approval that waits an hour, but not a new one
    interval: 1m
    input_series:
      - series: 'wakegate_approvals_pending{instance="a"}'
        values: 1x70
      - series: 'wakegate_approvals_pending{instance="b"}'
        values: 0x39 1x30
    alert_rule_test:
      - alertname: WakegateApprovalWaits
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: info, instance: a }
            exp_annotations:
              summary: >-
                An agent has waited an hour for a decision. Run `wakegate approvals list`.

  - name: A certificate with six days left, but not one with eight
    interval: 1m
    input_series:
      - series: 'wakegate_certificate_expiry_timestamp_seconds{service="old"}'
        values: 518400x20
      - series: 'wakegate_certificate_expiry_timestamp_seconds{service="new"}'
        values: 691200x20
    alert_rule_test:
      - alertname: WakegateCertificateExpires
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, service: old }
            exp_annotations:
              summary: >-
                The certificate of old has less than a week left. Renew it, or see why ACME fails
                with `wakegate why old`.

  - name: Failures in a row or work left waiting, but not one failure or a host's boot
    interval: 1m
    input_series:
      - series: 'wakegate_fleet_provider_failures{instance="a"}'
        values: 3x30
      - series: 'wakegate_fleet_waiting{instance="b"}'
        values: 4x30
      - series: 'wakegate_fleet_provider_failures{instance="c"}'
        values: 1x30
      - series: 'wakegate_fleet_waiting{instance="c"}'
        values: 0x25 4x4
    alert_rule_test:
      - alertname: WakegateFleetCannotGrow
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: >-
                The fleet does not get the hosts that it needs. Run `wakegate fleet`, and mend the
                provider's account or raise fleet.max.
          - exp_labels: { severity: warning, instance: b }
            exp_annotations:
              summary: >-
                The fleet does not get the hosts that it needs. Run `wakegate fleet`, and mend the
                provider's account or raise fleet.max.

  - name: An orphan, but not a host that is being given back
    interval: 1m
    input_series:
      - series: 'wakegate_fleet_hosts{state="orphaned", instance="a"}'
        values: 1x20
      - series: 'wakegate_fleet_hosts{state="orphaned", instance="b"}'
        values: 0x20
      - series: 'wakegate_fleet_hosts{state="ending", instance="b"}'
        values: 1x20
    alert_rule_test:
      - alertname: WakegateFleetHasOrphans
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, state: orphaned, instance: a }
            exp_annotations:
              summary: >-
                Machines could not be given back, and still cost money. Find them with `wakegate
                fleet`, and end them at the provider.

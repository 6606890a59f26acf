# Alerting rules for Prometheus. They expect both daemons in jobs whose names begin with "wakegate".
# A service such as "blog.*" is all the previews of blog, whose troubles page nobody.
groups:
  - name: wakegate
    rules:
      - alert: WakegateDown
        expr: up{job=~"wakegate.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer. See that the daemon runs, and read its log."

      - alert: WakegateCannotWake
        expr: wakegate_gateway_policyd_connected == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: >-
            The gateway at {{ $labels.instance }} has lost policyd, and wakes nothing.
            Start policyd, or mend the way to it.

      - alert: WakegateServiceFails
        # Between two attempts it is failed, and during each it is waking.
        expr: |
          max_over_time(wakegate_service_state{state="failed", service!~".+[.][*]"}[3m]) > 0
            unless ignoring (state) wakegate_service_state{state=~"awake|asleep|stopped"} > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.service }} does not start. Run `wakegate why {{ $labels.service }}`."

      - alert: WakegateRefusesRequests
        expr: |
          rate(wakegate_gateway_refusals_total{cause=~"queue_full|wait_over|not_accepting|overloaded"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: >-
            Clients keep getting 503 ({{ $labels.cause }}). Find the service that holds them with
            `wakegate status`, and give it more copies or a longer wait.

      - alert: WakegateServiceWakesOften
        expr: increase(wakegate_service_wakes_total{outcome="ready", service!~".+[.][*]"}[1h]) > 10
        for: 1h
        labels: { severity: info }
        annotations:
          summary: >-
            {{ $labels.service }} wakes over 10 times an hour. See what wakes it with
            `wakegate why {{ $labels.service }}`, and ignore that or raise its idle_seconds.

      - alert: WakegateLacksRoom
        expr: wakegate_capacity_waiting_services > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: >-
            Services wait for room. Find them with `wakegate status`, and raise [capacity] or lower
            their limits.

      - alert: WakegateApprovalWaits
        expr: wakegate_approvals_pending > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: An agent has waited an hour for a decision. Run `wakegate approvals list`.

      - alert: WakegateCertificateExpires
        # Lower this if your certificates last only days.
        expr: wakegate_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: >-
            The certificate of {{ $labels.service }} has less than a week left. Renew it, or see
            why ACME fails with `wakegate why {{ $labels.service }}`.

      - alert: WakegateFleetCannotGrow
        expr: wakegate_fleet_provider_failures >= 3 or wakegate_fleet_waiting > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: >-
            The fleet does not get the hosts that it needs. Run `wakegate fleet`, and mend the
            provider's account or raise fleet.max.

      - alert: WakegateFleetHasOrphans
        expr: wakegate_fleet_hosts{state="orphaned"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: >-
            Machines could not be given back, and still cost money. Find them with
            `wakegate fleet`, and end them at the provider.

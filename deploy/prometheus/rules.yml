# Each alert has a section in docs/monitoring.md, and cases in rules.test.yml.
# A job is one group of workers: the live one is `rumorwatch`, and the names of others start with that.
groups:
  - name: rumorwatch-workers
    rules:
      - alert: RumorwatchDown
        expr: max by (job) (up{job=~"rumorwatch.*"}) == 0 or absent(up{job="rumorwatch"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No worker answers Prometheus.}

      - alert: RumorwatchNoWorkerReady
        expr: max by (job) (rumorwatch_ready) == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "Workers run, but none is scoring."}

      - alert: RumorwatchWorkerUnready
        expr: >
          (up{job=~"rumorwatch.*"} unless on (job, instance) rumorwatch_ready == 1)
          and on (job) rumorwatch_ready == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A worker is down or not ready, while others are."}

      - alert: RumorwatchRestarting
        expr: changes(process_start_time_seconds{job=~"rumorwatch.*"}[30m]) >= 3
        labels: {severity: warning}
        annotations: {summary: A worker has restarted three times in 30 minutes.}

      - alert: RumorwatchRebalancing
        expr: max by (job) (increase(rumorwatch_rebalances_total[10m])) > 3
        for: 20m
        labels: {severity: warning}
        annotations: {summary: Partitions keep moving between workers.}

      - alert: RumorwatchInterrupted
        expr: max by (job) (increase(rumorwatch_interruptions_total[10m])) > 1.5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Writes keep being fenced off or going unanswered.}

  - name: rumorwatch-delay
    rules:
      - alert: RumorwatchLagGrowing
        # Over a range, since the series of lag vanish during each rebalance.
        expr: >
          avg_over_time(sum by (job) (rumorwatch_consumer_lag_records)[5m:30s]) > 10000
          and deriv(sum by (job) (rumorwatch_consumer_lag_records)[10m:30s]) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Records come faster than the workers read them.}

      - alert: RumorwatchWatermarkBehind
        expr: max by (job) (max_over_time(rumorwatch_watermark_delay_seconds[1m])) > 300
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Windows close over five minutes late.}

      - alert: RumorwatchScoresLate
        expr: histogram_quantile(0.95, sum by (job, le) (rate(rumorwatch_score_delay_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Over 5% of first scores come more than a minute after their window's close.}

  - name: rumorwatch-input
    rules:
      - alert: RumorwatchNoInput
        expr: sum by (job) (rate(rumorwatch_records_total[10m])) == 0
        for: 20m
        labels: {severity: warning}
        annotations: {summary: No record has been read for 30 minutes.}

      - alert: RumorwatchManyRejected
        expr: >
          sum by (job) (rate(rumorwatch_events_total{outcome="rejected"}[5m]))
          / sum by (job) (rate(rumorwatch_records_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 1% of records are unusable.}

      - alert: RumorwatchEventsDropped
        expr: sum by (job, outcome) (increase(rumorwatch_events_total{outcome=~"oversized|evicted|expired"}[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: Events are dropped at a limit.}

      - alert: RumorwatchRecordsSkipped
        # A worker counts them as it starts, maybe before its first scrape, which no increase would show.
        expr: >
          sum by (job) (
            increase(rumorwatch_skipped_records_total[1h]) > 0
            or rumorwatch_skipped_records_total > 0 and on (job, instance) time() - process_start_time_seconds < 3600
          )
        labels: {severity: critical}
        annotations: {summary: Kafka deleted records before they were read.}

      - alert: RumorwatchManyRevisions
        expr: >
          sum by (job) (rate(rumorwatch_revisions_total[10m]))
          / sum by (job) (rate(rumorwatch_scores_total{traffic="live"}[10m])) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations: {summary: Windows close before their events come.}

  - name: rumorwatch-model
    rules:
      - alert: RumorwatchMixedModels
        expr: count by (job) (count by (job, id) (rumorwatch_model_info)) > 1
        for: 20m
        labels: {severity: warning}
        annotations: {summary: Workers of one group score with different models.}

      - alert: RumorwatchModelRefused
        expr: increase(rumorwatch_refused_models_total[1h]) > 0
        labels: {severity: warning}
        annotations: {summary: "A worker refused a new model, and goes on with the old one."}

      # The share of the last hour's live scores up to each risk, where they are enough to tell.
      - record: job_window_le:rumorwatch_score_risk:share1h
        expr: >
          sum by (job, window, le) (increase(rumorwatch_score_risk_bucket{traffic="live"}[1h]))
          / ignoring (le) group_left ()
          (sum by (job, window) (increase(rumorwatch_score_risk_count{traffic="live"}[1h])) >= 200)

      - alert: RumorwatchRiskShifted
        # The Kolmogorov-Smirnov distance, from the same hour so that the daily cycle does not count.
        expr: >
          max by (job, window) (abs(
            job_window_le:rumorwatch_score_risk:share1h - job_window_le:rumorwatch_score_risk:share1h offset 1d
          )) > 0.25
        for: 1h
        labels: {severity: warning}
        annotations: {summary: The risks of live scores differ from those of a day ago.}

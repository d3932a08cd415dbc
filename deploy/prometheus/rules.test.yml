# promtool test rules rules.test.yml
# In most cases the live group has the fault, and a shadow has something close to it that must raise no alert.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: every scrape of a group fails
    interval: 1m
    input_series:
      - {series: 'up{job="rumorwatch", instance="a"}', values: 1x4 0x10}
      - {series: 'up{job="rumorwatch-shadow", instance="a"}', values: 0x15}
      - {series: 'up{job="rumorwatch-shadow", instance="b"}', values: 1x15}
      - {series: 'up{job="other", instance="a"}', values: 0x15}
    alert_rule_test:
      - {eval_time: 6m, alertname: RumorwatchDown}
      - eval_time: 8m
        alertname: RumorwatchDown
        exp_alerts:
          - exp_labels: {severity: critical, job: rumorwatch}
            exp_annotations: {summary: No worker answers Prometheus.}

  - name: the live workers vanish from service discovery
    interval: 1m
    input_series:
      - {series: 'up{job="rumorwatch", instance="a"}', values: 1x4 stale}
      - {series: 'up{job="rumorwatch-shadow", instance="a"}', values: 1x15}
    alert_rule_test:
      - {eval_time: 4m, alertname: RumorwatchDown}
      - eval_time: 8m
        alertname: RumorwatchDown
        exp_alerts:
          - exp_labels: {severity: critical, job: rumorwatch}
            exp_annotations: {summary: No worker answers Prometheus.}

  - name: no worker is ready for longer than a rebalance
    interval: 1m
    input_series:
      - {series: 'rumorwatch_ready{job="rumorwatch", instance="a"}', values: 1 0 0 1 0x10}
      - {series: 'rumorwatch_ready{job="rumorwatch-shadow", instance="a"}', values: 0x15}
      - {series: 'rumorwatch_ready{job="rumorwatch-shadow", instance="b"}', values: 1x15}
    alert_rule_test:
      - {eval_time: 2m, alertname: RumorwatchNoWorkerReady}
      - eval_time: 8m
        alertname: RumorwatchNoWorkerReady
        exp_alerts:
          - exp_labels: {severity: critical, job: rumorwatch}
            exp_annotations: {summary: "Workers run, but none is scoring."}

  - name: one worker is unready and one is down, which is no news in a group with none ready
    interval: 1m
    input_series:
      - {series: 'up{job="rumorwatch", instance="a"}', values: 1x15}
      - {series: 'rumorwatch_ready{job="rumorwatch", instance="a"}', values: 1x15}
      - {series: 'up{job="rumorwatch", instance="b"}', values: 1x15}
      - {series: 'rumorwatch_ready{job="rumorwatch", instance="b"}', values: 0x15}
      - {series: 'up{job="rumorwatch", instance="c"}', values: 0x15}
      - {series: 'up{job="rumorwatch-shadow", instance="a"}', values: 1x15}
      - {series: 'rumorwatch_ready{job="rumorwatch-shadow", instance="a"}', values: 0x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: RumorwatchWorkerUnready}
      - eval_time: 11m
        alertname: RumorwatchWorkerUnready
        exp_alerts:
          - exp_labels: {severity: warning, job: rumorwatch, instance: b}
            exp_annotations: {summary: "A worker is down or not ready, while others are."}
          - exp_labels: {severity: warning, job: rumorwatch, instance: c}
            exp_annotations: {summary: "A worker is down or not ready, while others are."}

  - name: a worker restarts again and again
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="rumorwatch", instance="a"}', values: 0x4 300x4 600x4 900x4}
      - {series: 'process_start_time_seconds{job="rumorwatch-shadow", instance="a"}', values: 0x4 300x14}
      - {series: 'process_start_time_seconds{job="other", instance="a"}', values: 0+60x20}
    alert_rule_test:
      - {eval_time: 12m, alertname: RumorwatchRestarting}
      - eval_time: 16m
        alertname: RumorwatchRestarting
        exp_alerts:
          - exp_labels: {severity: warning, job: rumorwatch, instance: a}
            exp_annotations: {summary: A worker has restarted three times in 30 minutes.}

  - name: rebalances go on for longer than a rollout
    interval: 1m
    input_series:
      - {series: 'rumorwatch_rebalances_total{job="rumorwatch", instance="a"}', values: 0+1x30}
      - {series: 'rumorwatch_rebalances_total{job="rumorwatch-shadow", instance="a"}', values: 0+2x8 16x22}
    alert_rule_test:
      - {eval_time: 15m, alertname: RumorwatchRebalancing}
      - eval_time: 28m
        alertname: RumorwatchRebalancing
        exp_alerts:
          - exp_labels: {severity: warning, job: rumorwatch}
            exp_annotations: {summary: Partitions keep moving between workers.}

  - name: interruptions go on for longer than a broker's restart
    interval: 1m
    input_series:
      - {series: 'rumorwatch_interruptions_total{job="rumorwatch", instance="a"}', values: 0+1x30}
      - {series: 'rumorwatch_interruptions_total{job="rumorwatch-shadow", instance="a"}', values: 0 5x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: RumorwatchInterrupted}
      - eval_time: 20m
        alertname: RumorwatchInterrupted
        exp_alerts:
          - exp_labels: {severity: warning, job: rumorwatch}
            exp_annotations: {summary: Writes keep being fenced off or going unanswered.}

  - name: lag grows through a rebalance, and is not a backlog that shrinks or a small one
    interval: 1m
    input_series:
      - {series: 'rumorwatch_consumer_lag_records{job="rumorwatch", instance="a", topic="events", partition="0"}', values: 20000+1000x9 stale 31000+1000x20}
      - {series: 'rumorwatch_consumer_lag_records{job="rumorwatch-shadow", instance="a", topic="events", partition="0"}', values: 900000-1000x30}
      - {series: 'rumorwatch_consumer_lag_records{job="rumorwatch-small", instance="a", topic="events", partition="0"}', values: 0+10x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: RumorwatchLagGrowing}
      - eval_time: 20m
        alertname: RumorwatchLagGrowing
        exp_alerts:
          - exp_labels: {severity: warning, job: rumorwatch}
            exp_annotations: {summary: Records come faster than the workers read them.}

  - name: one worker's watermark stands still
    interval: 1m
    input_series:
      - {series: 'rumorwatch_watermark_delay_seconds{job="rumorwatch", instance="a"}', values: 0+60x15}
      - {series: 'rumorwatch_watermark_delay_seconds{job="rumorwatch", instance="b"}', values: 1x15}
      - {series: 'rumorwatch_watermark_delay_seconds{job="rumorwatch-shadow", instance="a"}', values: 200x15}
    alert_rule_test:
      - {eval_time: 8m, alertname: RumorwatchWatermarkBehind}
      - eval_time: 12m
        alertname: RumorwatchWatermarkBehind
        exp_alerts:
          - exp_labels: {severity: critical, job: rumorwatch}
            exp_annotations: {summary: Windows close over five minutes late.}

  - name: a tenth of the scores is late, and not a hundredth
    interval: 1m
    input_series:
      - {series: 'rumorwatch_score_delay_seconds_bucket{job="rumorwatch", instance="a", window="1h", le="60.0"}', values: 0+90x20}
      - {series: 'rumorwatch_score_delay_seconds_bucket{job="rumorwatch", instance="a", window="1h", le="300.0"}', values: 0+100x20}
      - {series: 'rumorwatch_score_delay_seconds_bucket{job="rumorwatch", instance="a", window="1h", le="+Inf"}', values: 0+100x20}
      - {series: 'rumorwatch_score_delay_seconds_bucket{job="rumorwatch-shadow", instance="a", window="1h", le="60.0"}', values: 0+99x20}
      - {series: 'rumorwatch_score_delay_seconds_bucket{job="rumorwatch-shadow", instance="a", window="1h", le="300.0"}', values: 0+100x20}
      - {series: 'rumorwatch_score_delay_seconds_bucket{job="rumorwatch-shadow", instance="a", window="1h", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: RumorwatchScoresLate}
      - eval_time: 18m
        alertname: RumorwatchScoresLate
        exp_alerts:
          - exp_labels: {severity: warning, job: rumorwatch}
            exp_annotations: {summary: Over 5% of first scores come more than a minute after their window's close.}

  - name: the feed stops, and not just one worker's share
    interval: 1m
    input_series:
      - {series: 'rumorwatch_records_total{job="rumorwatch", instance="a"}', values: 0+100x5 500x40}
      - {series: 'rumorwatch_records_total{job="rumorwatch-shadow", instance="a"}', values: 0x45}
      - {series: 'rumorwatch_records_total{job="rumorwatch-shadow", instance="b"}', values: 0+1x45}
    alert_rule_test:
      - {eval_time: 30m, alertname: RumorwatchNoInput}
      - eval_time: 40m
        alertname: RumorwatchNoInput
        exp_alerts:
          - exp_labels: {severity: warning, job: rumorwatch}
            exp_annotations: {summary: No record has been read for 30 minutes.}

  - name: one record in 20 is rejected, and not one in 200
    interval: 1m
    input_series:
      - {series: 'rumorwatch_records_total{job="rumorwatch", instance="a"}', values: 0+1000x15}
      - {series: 'rumorwatch_events_total{job="rumorwatch", instance="a", kind="unknown", outcome="rejected"}', values: 0+50x15}
      - {series: 'rumorwatch_records_total{job="rumorwatch-shadow", instance="a"}', values: 0+1000x15}
      - {series: 'rumorwatch_events_total{job="rumorwatch-shadow", instance="a", kind="unknown", outcome="rejected"}', values: 0+5x15}
    alert_rule_test:
      - {eval_time: 5m, alertname: RumorwatchManyRejected}
      - eval_time: 13m
        alertname: RumorwatchManyRejected
        exp_alerts:
          - exp_labels: {severity: warning, job: rumorwatch}
            exp_annotations: {summary: Over 1% of records are unusable.}

  - name: events meet a limit, which the end of an orphan's wait is not
    interval: 1m
    input_series:
      - {series: 'rumorwatch_events_total{job="rumorwatch", instance="a", kind="retweet", outcome="oversized"}', values: 0x4 1x25}
      - {series: 'rumorwatch_events_total{job="rumorwatch", instance="a", kind="unknown", outcome="evicted"}', values: 0x4 9x25}
      - {series: 'rumorwatch_events_total{job="rumorwatch-shadow", instance="a", kind="unknown", outcome="orphaned"}', values: 0+9x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: RumorwatchEventsDropped}
      - eval_time: 6m
        alertname: RumorwatchEventsDropped
        exp_alerts:
          - exp_labels: {severity: warning, job: rumorwatch, outcome: oversized}
            exp_annotations: {summary: Events are dropped at a limit.}
          - exp_labels: {severity: warning, job: rumorwatch, outcome: evicted}
            exp_annotations: {summary: Events are dropped at a limit.}
      - {eval_time: 25m, alertname: RumorwatchEventsDropped}

  - name: a running worker skips records
    interval: 1m
    input_series:
      - {series: 'rumorwatch_skipped_records_total{job="rumorwatch", instance="a"}', values: 0x4 70x70}
      - {series: 'rumorwatch_skipped_records_total{job="rumorwatch-shadow", instance="a"}', values: 0x75}
    alert_rule_test:
      - {eval_time: 4m, alertname: RumorwatchRecordsSkipped}
      - eval_time: 6m
        alertname: RumorwatchRecordsSkipped
        exp_alerts:
          - exp_labels: {severity: critical, job: rumorwatch}
            exp_annotations: {summary: Kafka deleted records before they were read.}
      - {eval_time: 70m, alertname: RumorwatchRecordsSkipped}

  - name: a worker has skipped records before its first scrape
    interval: 1m
    input_series:
      - {series: 'rumorwatch_skipped_records_total{job="rumorwatch", instance="a"}', values: 70x70}
      - {series: 'process_start_time_seconds{job="rumorwatch", instance="a"}', values: 0x70}
      - {series: 'rumorwatch_skipped_records_total{job="rumorwatch-shadow", instance="a"}', values: 0x70}
      - {series: 'process_start_time_seconds{job="rumorwatch-shadow", instance="a"}', values: 0x70}
    alert_rule_test:
      - eval_time: 2m
        alertname: RumorwatchRecordsSkipped
        exp_alerts:
          - exp_labels: {severity: critical, job: rumorwatch}
            exp_annotations: {summary: Kafka deleted records before they were read.}
      - {eval_time: 65m, alertname: RumorwatchRecordsSkipped}

  - name: many live scores are revisions, which a replay does not hide
    interval: 1m
    input_series:
      - {series: 'rumorwatch_revisions_total{job="rumorwatch", instance="a"}', values: 0+30x35}
      - {series: 'rumorwatch_scores_total{job="rumorwatch", instance="a", traffic="live"}', values: 0+100x35}
      - {series: 'rumorwatch_scores_total{job="rumorwatch", instance="a", traffic="replay"}', values: 0+9000x35}
      - {series: 'rumorwatch_revisions_total{job="rumorwatch-shadow", instance="a"}', values: 0+10x35}
      - {series: 'rumorwatch_scores_total{job="rumorwatch-shadow", instance="a", traffic="live"}', values: 0+100x35}
    alert_rule_test:
      - {eval_time: 20m, alertname: RumorwatchManyRevisions}
      - eval_time: 33m
        alertname: RumorwatchManyRevisions
        exp_alerts:
          - exp_labels: {severity: warning, job: rumorwatch}
            exp_annotations: {summary: Windows close before their events come.}

  - name: models differ within a group for longer than a rollout
    interval: 1m
    input_series:
      - {series: 'rumorwatch_model_info{job="rumorwatch", instance="a", id="old"}', values: 1x25}
      - {series: 'rumorwatch_model_info{job="rumorwatch", instance="b", id="new"}', values: 1x25}
      - {series: 'rumorwatch_model_info{job="rumorwatch-shadow", instance="a", id="next"}', values: 1x25}
      - {series: 'rumorwatch_model_info{job="rumorwatch-shadow", instance="b", id="next"}', values: 1x25}
    alert_rule_test:
      - {eval_time: 15m, alertname: RumorwatchMixedModels}
      - eval_time: 22m
        alertname: RumorwatchMixedModels
        exp_alerts:
          - exp_labels: {severity: warning, job: rumorwatch}
            exp_annotations: {summary: Workers of one group score with different models.}

  - name: a model is refused
    interval: 1m
    input_series:
      - {series: 'rumorwatch_refused_models_total{job="rumorwatch", instance="a"}', values: 0x4 1x70}
      - {series: 'rumorwatch_refused_models_total{job="rumorwatch-shadow", instance="a"}', values: 0x75}
    alert_rule_test:
      - {eval_time: 4m, alertname: RumorwatchModelRefused}
      - eval_time: 6m
        alertname: RumorwatchModelRefused
        exp_alerts:
          - exp_labels: {severity: warning, job: rumorwatch, instance: a}
            exp_annotations: {summary: "A worker refused a new model, and goes on with the old one."}
      - {eval_time: 70m, alertname: RumorwatchModelRefused}

  - name: live risks rise after a day, and not those of a replay or of too few scores
    interval: 10m
    input_series:
      - {series: 'rumorwatch_score_risk_bucket{job="rumorwatch", instance="a", window="1h", traffic="live", le="0.5"}', values: 0+80x149 12000+30x20}
      - {series: 'rumorwatch_score_risk_count{job="rumorwatch", instance="a", window="1h", traffic="live"}', values: 0+100x170}
      - {series: 'rumorwatch_score_risk_bucket{job="rumorwatch-shadow", instance="a", window="1h", traffic="live", le="0.5"}', values: 0+80x149 12000+70x20}
      - {series: 'rumorwatch_score_risk_count{job="rumorwatch-shadow", instance="a", window="1h", traffic="live"}', values: 0+100x170}
      - {series: 'rumorwatch_score_risk_bucket{job="rumorwatch-shadow", instance="a", window="1h", traffic="replay", le="0.5"}', values: 0+800x149 120000+0x20}
      - {series: 'rumorwatch_score_risk_count{job="rumorwatch-shadow", instance="a", window="1h", traffic="replay"}', values: 0+1000x170}
      - {series: 'rumorwatch_score_risk_bucket{job="rumorwatch-small", instance="a", window="1h", traffic="live", le="0.5"}', values: 0+8x149 1200+0x20}
      - {series: 'rumorwatch_score_risk_count{job="rumorwatch-small", instance="a", window="1h", traffic="live"}', values: 0+10x170}
    alert_rule_test:
      - {eval_time: 25h, alertname: RumorwatchRiskShifted}
      - eval_time: 27h
        alertname: RumorwatchRiskShifted
        exp_alerts:
          - exp_labels: {severity: warning, job: rumorwatch, window: 1h}
            exp_annotations: {summary: The risks of live scores differ from those of a day ago.}

CREATE SCHEMA tsb_meta;
CREATE SCHEMA tsb_removed;
CREATE SCHEMA tsb_stored;
CREATE TABLE tsb_meta.marks("name" VARCHAR, "value" VARCHAR);
INSERT INTO tsb_meta."marks" VALUES
('format', '1'),
('table:task_runs', '{"name": "task_runs", "columns": {"task": "VARCHAR", "business_time": "TIMESTAMP WITH TIME ZONE", "attempt": "BIGINT", "status": "VARCHAR", "started_at": "TIMESTAMP WITH TIME ZONE", "ended_at": "TIMESTAMP WITH TIME ZONE", "kind": "VARCHAR", "run_id": "VARCHAR", "shard": "VARCHAR", "queued_at": "TIMESTAMP WITH TIME ZONE", "max_attempts": "BIGINT", "recorded_at": "TIMESTAMP WITH TIME ZONE", "business_date": "DATE"}, "time": "business_time", "key": ["task", "run_id", "shard", "attempt"], "owner": null}'),
('table:dependencies', '{"name": "dependencies", "columns": {"task": "VARCHAR", "upstream": "VARCHAR", "offset": "VARCHAR", "ts": "TIMESTAMP WITH TIME ZONE"}, "time": "ts", "key": null, "owner": null}'),
('table:edge_sources', '{"name": "edge_sources", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "source": "VARCHAR", "task": "VARCHAR", "upstream": "VARCHAR", "offset": "VARCHAR", "_written": "BIGINT"}, "time": "ts", "key": null, "owner": "integrations"}'),
('table:datasets', '{"name": "datasets", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "task": "VARCHAR", "namespace": "VARCHAR", "dataset": "VARCHAR", "field": "VARCHAR", "access": "VARCHAR", "inputs": "VARCHAR", "missing_since": "TIMESTAMP WITH TIME ZONE"}, "time": "ts", "key": null, "owner": "integrations"}'),
('table:task_priority', '{"name": "task_priority", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "task": "VARCHAR", "priority": "BIGINT", "slack_s": "DOUBLE", "baseline": "VARCHAR", "weight": "BIGINT"}, "time": "ts", "key": null, "owner": "baselines"}'),
('table:baseline_instances', '{"name": "baseline_instances", "columns": {"baseline": "VARCHAR", "business_time": "TIMESTAMP WITH TIME ZONE", "period_end": "TIMESTAMP WITH TIME ZONE", "planned_at": "TIMESTAMP WITH TIME ZONE", "warn_at": "TIMESTAMP WITH TIME ZONE", "commit_at": "TIMESTAMP WITH TIME ZONE", "closes_at": "TIMESTAMP WITH TIME ZONE", "_settings": "VARCHAR", "_graph_seq": "BIGINT"}, "time": "business_time", "key": ["baseline"], "owner": "baselines"}'),
('table:monitoring_points', '{"name": "monitoring_points", "columns": {"baseline": "VARCHAR", "business_time": "TIMESTAMP WITH TIME ZONE", "task": "VARCHAR", "predicted_runtime_s": "DOUBLE", "warn_at": "TIMESTAMP WITH TIME ZONE", "commit_at": "TIMESTAMP WITH TIME ZONE", "latest_start_warn": "TIMESTAMP WITH TIME ZONE", "latest_start_commit": "TIMESTAMP WITH TIME ZONE", "task_business_time": "TIMESTAMP WITH TIME ZONE"}, "time": "business_time", "key": ["baseline", "task"], "owner": "baselines"}'),
('table:baseline_status', '{"name": "baseline_status", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "baseline": "VARCHAR", "business_time": "TIMESTAMP WITH TIME ZONE", "status": "VARCHAR", "estimated_finish": "TIMESTAMP WITH TIME ZONE", "historical_finish": "TIMESTAMP WITH TIME ZONE", "warn_at": "TIMESTAMP WITH TIME ZONE", "commit_at": "TIMESTAMP WITH TIME ZONE", "slack_s": "DOUBLE", "blocking_task": "VARCHAR", "finished_at": "TIMESTAMP WITH TIME ZONE", "finish_p90": "TIMESTAMP WITH TIME ZONE", "miss_probability": "DOUBLE"}, "time": "ts", "key": ["baseline", "business_time"], "owner": "baselines"}'),
('table:cutoff_status', '{"name": "cutoff_status", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "cutoff": "VARCHAR", "due_at": "TIMESTAMP WITH TIME ZONE", "status": "VARCHAR", "expected": "BIGINT", "arrived": "BIGINT", "arrived_at": "TIMESTAMP WITH TIME ZONE", "business_time": "TIMESTAMP WITH TIME ZONE", "run_id": "VARCHAR"}, "time": "ts", "key": ["cutoff", "business_time", "run_id"], "owner": "cut-offs"}'),
('table:cutoff_arrivals', '{"name": "cutoff_arrivals", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "cutoff": "VARCHAR", "due_at": "TIMESTAMP WITH TIME ZONE", "place": "BIGINT", "verdict": "VARCHAR", "task": "VARCHAR", "business_time": "TIMESTAMP WITH TIME ZONE", "run_id": "VARCHAR", "_instance": "TIMESTAMP WITH TIME ZONE", "_run": "VARCHAR"}, "time": "ts", "key": ["cutoff", "_instance", "_run", "place"], "owner": "cut-offs"}'),
('table:events', '{"name": "events", "columns": {"id": "VARCHAR", "ts": "TIMESTAMP WITH TIME ZONE", "source": "VARCHAR", "business_time": "TIMESTAMP WITH TIME ZONE", "kind": "VARCHAR", "task": "VARCHAR", "severity": "VARCHAR", "state": "VARCHAR", "recovered_at": "TIMESTAMP WITH TIME ZONE", "message": "VARCHAR", "alert": "BOOLEAN", "recipients": "VARCHAR", "ack": "BOOLEAN", "attributes": "VARCHAR", "_partition": "VARCHAR", "_raised_at": "TIMESTAMP WITH TIME ZONE"}, "time": "ts", "key": ["id"], "owner": "events"}'),
('table:config_history', '{"name": "config_history", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "kind": "VARCHAR", "name": "VARCHAR", "revision": "BIGINT", "change": "VARCHAR", "changed": "VARCHAR", "settings": "VARCHAR"}, "time": "ts", "key": ["kind", "name", "revision"], "owner": "configuration"}'),
('table:analysis_status', '{"name": "analysis_status", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "analysis": "VARCHAR", "state": "VARCHAR", "error": "VARCHAR", "name": "VARCHAR", "description": "VARCHAR", "categories": "VARCHAR", "source": "VARCHAR", "trigger": "VARCHAR", "output": "VARCHAR", "revision": "BIGINT"}, "time": "ts", "key": ["analysis", "revision"], "owner": "analyses"}'),
('table:reports', '{"name": "reports", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "report": "VARCHAR", "period_start": "TIMESTAMP WITH TIME ZONE", "period_end": "TIMESTAMP WITH TIME ZONE", "as_of": "TIMESTAMP WITH TIME ZONE", "deadlines": "BIGINT", "on_time": "BIGINT", "misses": "BIGINT", "near_misses": "BIGINT", "files": "VARCHAR"}, "time": "ts", "key": ["report", "period_start"], "owner": "reports"}'),
('table:extensions', '{"name": "extensions", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "baseline": "VARCHAR", "business_time": "TIMESTAMP WITH TIME ZONE", "commit_at": "TIMESTAMP WITH TIME ZONE", "who": "VARCHAR", "why": "VARCHAR"}, "time": "ts", "key": ["baseline", "business_time"], "owner": "baselines"}'),
('table:deliveries', '{"name": "deliveries", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "channel": "VARCHAR", "key": "VARCHAR", "purpose": "VARCHAR", "status": "VARCHAR", "attempt": "BIGINT", "error": "VARCHAR", "retry_at": "TIMESTAMP WITH TIME ZONE", "cause": "VARCHAR", "events": "VARCHAR", "duration_s": "DOUBLE"}, "time": "ts", "key": null, "owner": "alerts"}'),
('table:acknowledgements', '{"name": "acknowledgements", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "event_id": "VARCHAR", "who": "VARCHAR", "why": "VARCHAR"}, "time": "ts", "key": null, "owner": "alerts"}'),
('table:silences', '{"name": "silences", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "id": "VARCHAR", "change": "VARCHAR", "source": "VARCHAR", "kind": "VARCHAR", "task": "VARCHAR", "channel": "VARCHAR", "starts_at": "TIMESTAMP WITH TIME ZONE", "ends_at": "TIMESTAMP WITH TIME ZONE", "who": "VARCHAR", "why": "VARCHAR"}, "time": "ts", "key": null, "owner": "alerts"}'),
('table:pipeline_status', '{"name": "pipeline_status", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "pipeline": "VARCHAR", "process": "VARCHAR", "state": "VARCHAR", "rows_read": "BIGINT", "rows_per_s": "DOUBLE", "lag": "BIGINT", "dead_letters": "BIGINT", "error": "VARCHAR"}, "time": "ts", "key": ["pipeline", "process"], "owner": "pipelines"}'),
('table:dead_letters', '{"name": "dead_letters", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "pipeline": "VARCHAR", "source": "VARCHAR", "origin": "VARCHAR", "reason": "VARCHAR", "message": "VARCHAR"}, "time": "ts", "key": null, "owner": "pipelines"}'),
('table:stream_schemas', '{"name": "stream_schemas", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "pipeline": "VARCHAR", "node": "VARCHAR", "revision": "BIGINT", "columns": "VARCHAR", "change": "VARCHAR"}, "time": "ts", "key": ["pipeline", "node", "revision"], "owner": "pipelines"}'),
('table:config_edits', '{"name": "config_edits", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "kind": "VARCHAR", "name": "VARCHAR", "revision": "BIGINT", "change": "VARCHAR", "via": "VARCHAR", "who": "VARCHAR", "changes": "VARCHAR", "settings": "VARCHAR"}, "time": "ts", "key": ["kind", "name", "revision"], "owner": "configuration"}'),
('outbox::head', '{"revision": "7c0ee72146864c9dba2b0154e6a5d492", "read": {"events": 2, "acknowledgements": 1, "reports": 1}, "worker": null, "reported": {"shift": 1773100800000000}, "attempts": {}, "retry_at": {}, "parked_until": {}, "pages": 2}'),
('seq:config_edits', '1'),
('folder:inbox', '{"watched": ["inbox", ["*"], [".*", "~*", "*~", "*.tmp", "*.temp", "*.part", "*.partial", "*.filepart", "*.crdownload", "*._COPYING_"]], "since": 1772496000000000, "mount_point": "/"}'),
('service:', '{"reached": 1773105600000000, "leaps": [[-2305843009213693952, 1773100800000000], [1773102001000000, 1773105600000000], [1773100800000000, 1773102000000000]], "expired_until": 1773102000000000}'),
('analysis settings', '"73a29fd8b16d9c9ac1e9519c577906e3"'),
('seq:config_history', '3'),
('table:task_stats', '{"name": "task_stats", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "window_start": "TIMESTAMP WITH TIME ZONE", "window_end": "TIMESTAMP WITH TIME ZONE", "task": "VARCHAR", "business_time": "TIMESTAMP WITH TIME ZONE", "attempt": "BIGINT", "runtime_s": "DOUBLE", "avg_runtime_s": "DOUBLE", "slowdown_ratio": "DOUBLE", "run_id": "VARCHAR", "kind": "VARCHAR", "recorded_at": "TIMESTAMP WITH TIME ZONE"}, "time": "ts", "key": null, "owner": "analysis task_stats"}'),
('analysis:task_stats', '{"fingerprint": "e72dfa009ebc8b07eb2970c2c314410b", "seqs": {"task_runs": 8}, "until": 1773105601000000, "horizon": 1773105601000001, "due_at": 2305843009213693952, "state": {"oldest": 1773100800000000, "newest": 1773104400000001, "reach": 5400000000}, "redo_from": null, "partition": ["task"], "output_seq": 3, "locations": {}}'),
('table:task_averages', '{"name": "task_averages", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "window_start": "TIMESTAMP WITH TIME ZONE", "window_end": "TIMESTAMP WITH TIME ZONE", "task": "VARCHAR", "business_time": "TIMESTAMP WITH TIME ZONE", "avg_runtime_s": "DOUBLE", "avg_finish_s": "DOUBLE", "recorded_at": "TIMESTAMP WITH TIME ZONE"}, "time": "ts", "key": null, "owner": "analysis task_averages"}'),
('analysis:task_averages', '{"fingerprint": "72dd1db1efa20102ac3d149f65989959", "seqs": {"task_runs": 8}, "until": 1773105601000000, "horizon": 1773105601000001, "due_at": 2305843009213693952, "state": {"oldest": 1773102000000000, "newest": 1773105600000001, "reach": 5400000000}, "redo_from": null, "partition": ["task"], "output_seq": 3, "locations": {}}'),
('analysis events:hot', '{"meaning": "70f49442b0cfba3b43cf4398eb8a685a", "wording": "88d9ea3dbe6576a44eca703fa236f69c", "seq": 2, "history_until": 1773100800000000, "replay_until": null}'),
('seq:analysis_status', '2'),
('analysis status', '"bcef309ed80e5b71ef26a70070e653af"'),
('seq:monitoring_points', '4'),
('seq:baseline_status', '7'),
('seq:baseline_instances', '5'),
('baseline:hourly', '{"settings": "{\"tasks\":[\"load\"],\"schedule\":\"0 * * * *\",\"within\":\"30m\",\"margin\":\"0s\",\"timezone\":\"UTC\",\"business_timezone\":\"UTC\",\"plan_at\":\"22:00\",\"give_up\":\"3h\",\"slowdown\":0.3,\"priority\":1,\"notify\":[\"oncall\"],\"enabled\":true}", "first": 1773100800000000}'),
('baselines', '{"until": 1773105601000000, "reached": 1773105601000000, "visible_until": 1773105600000000, "seq": 8}'),
('baseline:daily', '{"settings": "{\"tasks\":[\"archive\"],\"schedule\":\"0 0 * * *\",\"commit\":\"09:00\",\"margin\":\"0s\",\"timezone\":\"UTC\",\"business_timezone\":\"UTC\",\"plan_at\":\"22:00\",\"give_up\":\"24h\",\"slowdown\":0.3,\"priority\":1,\"notify\":[],\"enabled\":true}", "first": 1773100800000000}'),
('cutoff:export', '{"rule": "bbc6d588c9d8546e", "first": 1773103200000000}'),
('seq:cutoff_status', '4'),
('cutoffs', '{"until": 1773105601000000, "reached": 1773105601000000, "seq": 8, "settings": "e9dceb6e5c5aa6d3", "due_at": 1773106800000000, "status_seq": 4}'),
('seq:task_priority', '4'),
('report:shift', '{"covered": 1773100800000000}'),
('seq:reports', '1'),
('pipeline schemas:meters', '{"revision": 1, "nodes": {"log": {"ts": "timestamp", "kw": "bigint"}, "peaks": {"ts": "timestamp", "window_start": "timestamp", "window_end": "timestamp", "n": "bigint", "peak": "bigint"}}}'),
('seq:stream_schemas', '1'),
('seq:deliveries', '3'),
('seq:pipeline_status', '2'),
('seq:extensions', '1'),
('pipeline position:meters.log', '{"positions": {"files": {"patterns": ["$FOLDER/meters.jsonl"], "cursors": [["$FOLDER/meters.jsonl", 9937852, 314, "265610b25dfb3176", "f5a39d3cf5fb3359", false]], "lost": [], "archives": []}}}'),
('table:_idempotency_keys', '{"name": "_idempotency_keys", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "id": "BIGINT", "id_rest": "BIGINT", "content": "BIGINT", "read": "BIGINT", "changed": "BIGINT", "write": "BIGINT"}, "time": "ts", "key": null, "owner": "the service"}'),
('seq:task_runs', '8'),
('seq:_idempotency_keys', '8'),
('seq:_folder_files', '3'),
('table:_folder_files', '{"name": "_folder_files", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "folder": "VARCHAR", "name": "VARCHAR", "size": "BIGINT", "modified": "BIGINT", "inode": "BIGINT", "changed": "BIGINT", "gone": "BOOLEAN"}, "time": "ts", "key": null, "owner": "watched folders"}'),
('dead letters added', '2'),
('table:meter_rows', '{"name": "meter_rows", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "kw": "BIGINT"}, "time": "ts", "key": null, "owner": null}'),
('seq:dead_letters', '2'),
('seq:pipe_meters_peaks_in_2c81497f', '2'),
('table:pipe_meters_peaks_in_2c81497f', '{"name": "pipe_meters_peaks_in_2c81497f", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "kw": "BIGINT"}, "time": "ts", "key": null, "owner": null}'),
('seq:meter_rows', '2'),
('table:readings', '{"name": "readings", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "host": "VARCHAR", "value": "BIGINT"}, "time": "ts", "key": null, "owner": null}'),
('seq:readings', '4'),
('seq:heat', '2'),
('table:heat', '{"name": "heat", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "celsius": "BIGINT"}, "time": "ts", "key": null, "owner": null}'),
('edges', '1'),
('seq:datasets', '1'),
('table:_lineage_memory', '{"name": "_lineage_memory", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "entries": "VARCHAR"}, "time": "ts", "key": null, "owner": "lineage"}'),
('seq:edge_sources', '1'),
('seq:dependencies', '1'),
('seq:_lineage_memory', '2'),
('working rows:pipe_meters_peaks_in_2c81497f', '{"at": 1773101400000000, "seq": 0, "reached": null}'),
('seq:cutoff_arrivals', '2'),
('seq:task_stats', '3'),
('seq:task_averages', '3'),
('table:totals', '{"name": "totals", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "window_start": "TIMESTAMP WITH TIME ZONE", "window_end": "TIMESTAMP WITH TIME ZONE", "host": "VARCHAR", "n": "BIGINT", "total": "HUGEINT"}, "time": "ts", "key": null, "owner": "analysis totals"}'),
('analysis:totals', '{"fingerprint": "198f76e4740ce32c4079780cb303f4b6", "seqs": {"readings": 4}, "until": 1773105601000000, "horizon": 1773105600000000, "due_at": 1773106800000000, "state": {"fires_next": 1773106800000000}, "redo_from": null, "partition": ["host"], "output_seq": 3, "locations": {}}'),
('seq:totals', '3'),
('table:threes', '{"name": "threes", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "window_start": "TIMESTAMP WITH TIME ZONE", "window_end": "TIMESTAMP WITH TIME ZONE", "host": "VARCHAR", "most": "BIGINT"}, "time": "ts", "key": null, "owner": "analysis threes"}'),
('analysis:threes', '{"fingerprint": "0e913779d5ba59eae0749669492ab8f0", "seqs": {"readings": 4}, "until": 1773105601000000, "horizon": 1773105601000001, "due_at": 2305843009213693952, "state": {"oldest": 1773096780000000, "newest": 1773105539999999, "rows": 187, "seq": 4}, "redo_from": null, "partition": ["host"], "output_seq": 2, "locations": {}}'),
('table:_threes_state', '{"name": "_threes_state", "columns": {"host": "VARCHAR", "_number": "BIGINT", "_first": "TIMESTAMP WITH TIME ZONE", "_last": "TIMESTAMP WITH TIME ZONE", "_seen": "BIGINT", "_wstart": "TIMESTAMP WITH TIME ZONE", "_fires_at": "TIMESTAMP WITH TIME ZONE", "_open": "BOOLEAN", "_n0": "BIGINT", "_skip": "BIGINT", "_trail": "BIGINT"}, "time": "_last", "key": null, "owner": "the trigger of analysis threes"}'),
('seq:threes', '2'),
('seq:_threes_state', '4'),
('table:hot', '{"name": "hot", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "window_start": "TIMESTAMP WITH TIME ZONE", "window_end": "TIMESTAMP WITH TIME ZONE", "celsius": "BIGINT"}, "time": "ts", "key": null, "owner": "analysis hot"}'),
('analysis:hot', '{"fingerprint": "f0b19030907826209ac85fcd380b3c5a", "seqs": {"heat": 2}, "until": 1773105601000000, "horizon": 1773105601000001, "due_at": 2305843009213693952, "state": {}, "redo_from": null, "partition": [], "output_seq": 2, "locations": {}}'),
('seq:hot', '2'),
('table:meter_peaks', '{"name": "meter_peaks", "columns": {"ts": "TIMESTAMP WITH TIME ZONE", "window_start": "TIMESTAMP WITH TIME ZONE", "window_end": "TIMESTAMP WITH TIME ZONE", "n": "BIGINT", "peak": "BIGINT"}, "time": "ts", "key": null, "owner": "analysis meters.peaks"}'),
('analysis:meters.peaks', '{"fingerprint": "b33d5efbbb9eab9b347ca6e9f8595573", "seqs": {"pipe_meters_peaks_in_2c81497f": 2}, "until": 1773105601000000, "horizon": 1773104400000000, "due_at": 1773106200000000, "state": {"fires_next": null}, "redo_from": null, "partition": [], "output_seq": 3, "locations": {}}'),
('seq:meter_peaks', '3'),
('seq:events', '2'),
('outbox::page 1', '[{"name": "[\"status\", \"hourly\", 1773104400000000]", "page": "page 1", "since": 1773105600000000, "events": [["2b61c3b2c616b344547d1c1b", 1773105000000000, "hourly", "baseline_breached", "critical", "hourly for 2026-03-10 01:00 is expected at 01:30, right at its commit time of 01:30 UTC: load has not started and usually takes 20m", 1773104400000000, "load", null, null, null, "recovered"]], "tellings": {"oncall": [["2b61c3b2c616b344547d1c1b"], [], ["2b61c3b2c616b344547d1c1b"], "873f65d06c24a4c947b94b6b", 1773105600000000, 1773105600000000, -2305843009213693952, null, 3, 0, false, false, []]}, "escalations": {}, "acknowledged": true, "finished": false}, {"name": "[\"failure\", \"hourly\", 1773104400000000, \"load\"]", "page": "page 1", "since": 1773105600000000, "events": [["2b61c3b2c616b6c2dc464893", 1773105600000000, "hourly", "failure", "major", "load failed on attempt 1", 1773104400000000, "load", null, null, null, "recovered"]], "tellings": {"oncall": [["2b61c3b2c616b6c2dc464893"], [], ["2b61c3b2c616b6c2dc464893"], "873f65d06c24a4c947b94b6b", 1773105600000000, 1773105600000000, -2305843009213693952, null, 3, 0, false, false, []]}, "escalations": {}, "acknowledged": true, "finished": false}]'),
('outbox::page 2', '[{"name": "[\"analysis\", \"hot\", \"{}\"]", "page": "page 2", "since": 1773105601000000, "events": [["f9a0d1d166dcdcc17813449c", 1773105540000000, "hot", "analysis", "warning", "hot: celsius > 90", null, null, null, false, "{\"ts\":\"2026-03-10T01:19:00.000000Z\",\"window_start\":\"2026-03-10T01:19:00.000000Z\",\"window_end\":\"2026-03-10T01:19:00.000000Z\",\"celsius\":95}", "recovered"]], "tellings": {"oncall": [["f9a0d1d166dcdcc17813449c"], [], ["f9a0d1d166dcdcc17813449c"], "7233014af8026fe6c7b3db42", 1773105601000000, 1773105601000000, -2305843009213693952, null, 3, 0, false, false, []]}, "escalations": {}, "acknowledged": false, "finished": false}]'),
('seq:acknowledgements', '1'),
('seq:silences', '1');
CREATE TABLE tsb_removed._folder_files(ts TIMESTAMP WITH TIME ZONE, folder VARCHAR, "name" VARCHAR, size BIGINT, modified BIGINT, inode BIGINT, changed BIGINT, gone BOOLEAN, _seq BIGINT, _removed_seq BIGINT);
INSERT INTO tsb_removed."_folder_files" VALUES
('2026-03-10 00:20:00+00', 'inbox', '2026031000.csv', '0', '1798900758408159', '9937799', '1798900758408159', 'false', '1', '3'),
('2026-03-10 01:20:00+00', 'inbox', '2026031001.csv', '0', '1798900759596159', '9937943', '1798900759596159', 'false', '2', '3');
CREATE TABLE tsb_removed._idempotency_keys(ts TIMESTAMP WITH TIME ZONE, id BIGINT, id_rest BIGINT, "content" BIGINT, "read" BIGINT, changed BIGINT, "write" BIGINT, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed._lineage_memory(ts TIMESTAMP WITH TIME ZONE, entries VARCHAR, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed._threes_state(host VARCHAR, _number BIGINT, _first TIMESTAMP WITH TIME ZONE, _last TIMESTAMP WITH TIME ZONE, _seen BIGINT, _wstart TIMESTAMP WITH TIME ZONE, _fires_at TIMESTAMP WITH TIME ZONE, _open BOOLEAN, _n0 BIGINT, _skip BIGINT, _trail BIGINT, _seq BIGINT, _removed_seq BIGINT);
INSERT INTO tsb_removed."_threes_state" VALUES
('a', '1', '2026-03-09 22:54:00+00', '2026-03-10 00:19:00+00', '40', '2026-03-09 23:59:00+00', NULL, 'true', '31', '0', '0', '1', '2'),
('b', '1', '2026-03-09 22:53:00+00', '2026-03-10 00:15:00+00', '40', '2026-03-09 23:59:00+00', NULL, 'true', '31', '0', '0', '1', '2');
CREATE TABLE tsb_removed.acknowledgements(ts TIMESTAMP WITH TIME ZONE, event_id VARCHAR, who VARCHAR, why VARCHAR, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.analysis_status(ts TIMESTAMP WITH TIME ZONE, analysis VARCHAR, state VARCHAR, "error" VARCHAR, "name" VARCHAR, description VARCHAR, categories VARCHAR, "source" VARCHAR, "trigger" VARCHAR, output VARCHAR, revision BIGINT, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.baseline_instances(baseline VARCHAR, business_time TIMESTAMP WITH TIME ZONE, period_end TIMESTAMP WITH TIME ZONE, planned_at TIMESTAMP WITH TIME ZONE, warn_at TIMESTAMP WITH TIME ZONE, commit_at TIMESTAMP WITH TIME ZONE, closes_at TIMESTAMP WITH TIME ZONE, _settings VARCHAR, _graph_seq BIGINT, _seq BIGINT, _removed_seq BIGINT);
INSERT INTO tsb_removed."baseline_instances" VALUES
('daily', '2026-03-10 00:00:00+00', '2026-03-11 00:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 09:00:00+00', '2026-03-10 09:00:00+00', '2026-03-11 09:00:00+00', '{"tasks":["archive"],"schedule":"0 0 * * *","commit":"09:00","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"24h","slowdown":0.3,"priority":1,"notify":[],"enabled":true}', '0', '2', '3'),
('hourly', '2026-03-10 00:00:00+00', '2026-03-10 01:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 00:30:00+00', '2026-03-10 00:30:00+00', '2026-03-10 03:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 01:00:00+00', '2026-03-10 02:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 01:30:00+00', '2026-03-10 01:30:00+00', '2026-03-10 04:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 02:00:00+00', '2026-03-10 03:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 02:30:00+00', '2026-03-10 02:30:00+00', '2026-03-10 05:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 03:00:00+00', '2026-03-10 04:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 03:30:00+00', '2026-03-10 03:30:00+00', '2026-03-10 06:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 04:00:00+00', '2026-03-10 05:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 04:30:00+00', '2026-03-10 04:30:00+00', '2026-03-10 07:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 05:00:00+00', '2026-03-10 06:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 05:30:00+00', '2026-03-10 05:30:00+00', '2026-03-10 08:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 06:00:00+00', '2026-03-10 07:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 06:30:00+00', '2026-03-10 06:30:00+00', '2026-03-10 09:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 07:00:00+00', '2026-03-10 08:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 07:30:00+00', '2026-03-10 07:30:00+00', '2026-03-10 10:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 08:00:00+00', '2026-03-10 09:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 08:30:00+00', '2026-03-10 08:30:00+00', '2026-03-10 11:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 09:00:00+00', '2026-03-10 10:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 09:30:00+00', '2026-03-10 09:30:00+00', '2026-03-10 12:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 10:00:00+00', '2026-03-10 11:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 10:30:00+00', '2026-03-10 10:30:00+00', '2026-03-10 13:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 11:00:00+00', '2026-03-10 12:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 11:30:00+00', '2026-03-10 11:30:00+00', '2026-03-10 14:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 12:00:00+00', '2026-03-10 13:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 12:30:00+00', '2026-03-10 12:30:00+00', '2026-03-10 15:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 13:00:00+00', '2026-03-10 14:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 13:30:00+00', '2026-03-10 13:30:00+00', '2026-03-10 16:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 14:00:00+00', '2026-03-10 15:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 14:30:00+00', '2026-03-10 14:30:00+00', '2026-03-10 17:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 15:00:00+00', '2026-03-10 16:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 15:30:00+00', '2026-03-10 15:30:00+00', '2026-03-10 18:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 16:00:00+00', '2026-03-10 17:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 16:30:00+00', '2026-03-10 16:30:00+00', '2026-03-10 19:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 17:00:00+00', '2026-03-10 18:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 17:30:00+00', '2026-03-10 17:30:00+00', '2026-03-10 20:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 18:00:00+00', '2026-03-10 19:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 18:30:00+00', '2026-03-10 18:30:00+00', '2026-03-10 21:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 19:00:00+00', '2026-03-10 20:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 19:30:00+00', '2026-03-10 19:30:00+00', '2026-03-10 22:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 20:00:00+00', '2026-03-10 21:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 20:30:00+00', '2026-03-10 20:30:00+00', '2026-03-10 23:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 21:00:00+00', '2026-03-10 22:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 21:30:00+00', '2026-03-10 21:30:00+00', '2026-03-11 00:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 22:00:00+00', '2026-03-10 23:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 22:30:00+00', '2026-03-10 22:30:00+00', '2026-03-11 01:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('hourly', '2026-03-10 23:00:00+00', '2026-03-11 00:00:00+00', '2026-03-09 22:00:00+00', '2026-03-10 23:30:00+00', '2026-03-10 23:30:00+00', '2026-03-11 02:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '0', '1', '4'),
('daily', '2026-03-10 00:00:00+00', '2026-03-11 00:00:00+00', '2026-03-10 00:00:00.000001+00', '2026-03-10 09:05:00+00', '2026-03-10 09:05:00+00', '2026-03-11 09:05:00+00', '{"tasks":["archive"],"schedule":"0 0 * * *","commit":"09:00","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"24h","slowdown":0.3,"priority":1,"notify":[],"enabled":true}', '0', '3', '5');
CREATE TABLE tsb_removed.baseline_status(ts TIMESTAMP WITH TIME ZONE, baseline VARCHAR, business_time TIMESTAMP WITH TIME ZONE, status VARCHAR, estimated_finish TIMESTAMP WITH TIME ZONE, historical_finish TIMESTAMP WITH TIME ZONE, warn_at TIMESTAMP WITH TIME ZONE, commit_at TIMESTAMP WITH TIME ZONE, slack_s DOUBLE, blocking_task VARCHAR, finished_at TIMESTAMP WITH TIME ZONE, finish_p90 TIMESTAMP WITH TIME ZONE, miss_probability DOUBLE, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.config_edits(ts TIMESTAMP WITH TIME ZONE, kind VARCHAR, "name" VARCHAR, revision BIGINT, change VARCHAR, via VARCHAR, who VARCHAR, changes VARCHAR, settings VARCHAR, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.config_history(ts TIMESTAMP WITH TIME ZONE, kind VARCHAR, "name" VARCHAR, revision BIGINT, change VARCHAR, changed VARCHAR, settings VARCHAR, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.cutoff_arrivals(ts TIMESTAMP WITH TIME ZONE, cutoff VARCHAR, due_at TIMESTAMP WITH TIME ZONE, place BIGINT, verdict VARCHAR, task VARCHAR, business_time TIMESTAMP WITH TIME ZONE, run_id VARCHAR, _instance TIMESTAMP WITH TIME ZONE, _run VARCHAR, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.cutoff_status(ts TIMESTAMP WITH TIME ZONE, cutoff VARCHAR, due_at TIMESTAMP WITH TIME ZONE, status VARCHAR, expected BIGINT, arrived BIGINT, arrived_at TIMESTAMP WITH TIME ZONE, business_time TIMESTAMP WITH TIME ZONE, run_id VARCHAR, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.datasets(ts TIMESTAMP WITH TIME ZONE, task VARCHAR, namespace VARCHAR, dataset VARCHAR, field VARCHAR, "access" VARCHAR, inputs VARCHAR, missing_since TIMESTAMP WITH TIME ZONE, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.dead_letters(ts TIMESTAMP WITH TIME ZONE, pipeline VARCHAR, "source" VARCHAR, origin VARCHAR, reason VARCHAR, message VARCHAR, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.deliveries(ts TIMESTAMP WITH TIME ZONE, channel VARCHAR, "key" VARCHAR, purpose VARCHAR, status VARCHAR, attempt BIGINT, "error" VARCHAR, retry_at TIMESTAMP WITH TIME ZONE, cause VARCHAR, events VARCHAR, duration_s DOUBLE, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.dependencies(task VARCHAR, upstream VARCHAR, "offset" VARCHAR, ts TIMESTAMP WITH TIME ZONE, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.edge_sources(ts TIMESTAMP WITH TIME ZONE, "source" VARCHAR, task VARCHAR, upstream VARCHAR, "offset" VARCHAR, _written BIGINT, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.events(id VARCHAR, ts TIMESTAMP WITH TIME ZONE, "source" VARCHAR, business_time TIMESTAMP WITH TIME ZONE, kind VARCHAR, task VARCHAR, severity VARCHAR, state VARCHAR, recovered_at TIMESTAMP WITH TIME ZONE, message VARCHAR, alert BOOLEAN, recipients VARCHAR, ack BOOLEAN, attributes VARCHAR, _partition VARCHAR, _raised_at TIMESTAMP WITH TIME ZONE, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed."extensions"(ts TIMESTAMP WITH TIME ZONE, baseline VARCHAR, business_time TIMESTAMP WITH TIME ZONE, commit_at TIMESTAMP WITH TIME ZONE, who VARCHAR, why VARCHAR, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.heat(ts TIMESTAMP WITH TIME ZONE, celsius BIGINT, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.hot(ts TIMESTAMP WITH TIME ZONE, window_start TIMESTAMP WITH TIME ZONE, window_end TIMESTAMP WITH TIME ZONE, celsius BIGINT, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.meter_peaks(ts TIMESTAMP WITH TIME ZONE, window_start TIMESTAMP WITH TIME ZONE, window_end TIMESTAMP WITH TIME ZONE, n BIGINT, peak BIGINT, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.meter_rows(ts TIMESTAMP WITH TIME ZONE, kw BIGINT, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.monitoring_points(baseline VARCHAR, business_time TIMESTAMP WITH TIME ZONE, task VARCHAR, predicted_runtime_s DOUBLE, warn_at TIMESTAMP WITH TIME ZONE, commit_at TIMESTAMP WITH TIME ZONE, latest_start_warn TIMESTAMP WITH TIME ZONE, latest_start_commit TIMESTAMP WITH TIME ZONE, task_business_time TIMESTAMP WITH TIME ZONE, _seq BIGINT, _removed_seq BIGINT);
INSERT INTO tsb_removed."monitoring_points" VALUES
('daily', '2026-03-10 00:00:00+00', 'archive', NULL, '2026-03-10 09:00:00+00', '2026-03-10 09:00:00+00', '2026-03-10 09:00:00+00', '2026-03-10 09:00:00+00', '2026-03-10 00:00:00+00', '2', '3'),
('hourly', '2026-03-10 01:00:00+00', 'load', NULL, '2026-03-10 01:30:00+00', '2026-03-10 01:30:00+00', '2026-03-10 01:30:00+00', '2026-03-10 01:30:00+00', '2026-03-10 01:00:00+00', '1', '4'),
('hourly', '2026-03-10 02:00:00+00', 'load', NULL, '2026-03-10 02:30:00+00', '2026-03-10 02:30:00+00', '2026-03-10 02:30:00+00', '2026-03-10 02:30:00+00', '2026-03-10 02:00:00+00', '1', '4'),
('hourly', '2026-03-10 03:00:00+00', 'load', NULL, '2026-03-10 03:30:00+00', '2026-03-10 03:30:00+00', '2026-03-10 03:30:00+00', '2026-03-10 03:30:00+00', '2026-03-10 03:00:00+00', '1', '4'),
('hourly', '2026-03-10 04:00:00+00', 'load', NULL, '2026-03-10 04:30:00+00', '2026-03-10 04:30:00+00', '2026-03-10 04:30:00+00', '2026-03-10 04:30:00+00', '2026-03-10 04:00:00+00', '1', '4'),
('hourly', '2026-03-10 05:00:00+00', 'load', NULL, '2026-03-10 05:30:00+00', '2026-03-10 05:30:00+00', '2026-03-10 05:30:00+00', '2026-03-10 05:30:00+00', '2026-03-10 05:00:00+00', '1', '4'),
('hourly', '2026-03-10 06:00:00+00', 'load', NULL, '2026-03-10 06:30:00+00', '2026-03-10 06:30:00+00', '2026-03-10 06:30:00+00', '2026-03-10 06:30:00+00', '2026-03-10 06:00:00+00', '1', '4'),
('hourly', '2026-03-10 07:00:00+00', 'load', NULL, '2026-03-10 07:30:00+00', '2026-03-10 07:30:00+00', '2026-03-10 07:30:00+00', '2026-03-10 07:30:00+00', '2026-03-10 07:00:00+00', '1', '4'),
('hourly', '2026-03-10 08:00:00+00', 'load', NULL, '2026-03-10 08:30:00+00', '2026-03-10 08:30:00+00', '2026-03-10 08:30:00+00', '2026-03-10 08:30:00+00', '2026-03-10 08:00:00+00', '1', '4'),
('hourly', '2026-03-10 09:00:00+00', 'load', NULL, '2026-03-10 09:30:00+00', '2026-03-10 09:30:00+00', '2026-03-10 09:30:00+00', '2026-03-10 09:30:00+00', '2026-03-10 09:00:00+00', '1', '4'),
('hourly', '2026-03-10 10:00:00+00', 'load', NULL, '2026-03-10 10:30:00+00', '2026-03-10 10:30:00+00', '2026-03-10 10:30:00+00', '2026-03-10 10:30:00+00', '2026-03-10 10:00:00+00', '1', '4'),
('hourly', '2026-03-10 11:00:00+00', 'load', NULL, '2026-03-10 11:30:00+00', '2026-03-10 11:30:00+00', '2026-03-10 11:30:00+00', '2026-03-10 11:30:00+00', '2026-03-10 11:00:00+00', '1', '4'),
('hourly', '2026-03-10 12:00:00+00', 'load', NULL, '2026-03-10 12:30:00+00', '2026-03-10 12:30:00+00', '2026-03-10 12:30:00+00', '2026-03-10 12:30:00+00', '2026-03-10 12:00:00+00', '1', '4'),
('hourly', '2026-03-10 13:00:00+00', 'load', NULL, '2026-03-10 13:30:00+00', '2026-03-10 13:30:00+00', '2026-03-10 13:30:00+00', '2026-03-10 13:30:00+00', '2026-03-10 13:00:00+00', '1', '4'),
('hourly', '2026-03-10 14:00:00+00', 'load', NULL, '2026-03-10 14:30:00+00', '2026-03-10 14:30:00+00', '2026-03-10 14:30:00+00', '2026-03-10 14:30:00+00', '2026-03-10 14:00:00+00', '1', '4'),
('hourly', '2026-03-10 15:00:00+00', 'load', NULL, '2026-03-10 15:30:00+00', '2026-03-10 15:30:00+00', '2026-03-10 15:30:00+00', '2026-03-10 15:30:00+00', '2026-03-10 15:00:00+00', '1', '4'),
('hourly', '2026-03-10 16:00:00+00', 'load', NULL, '2026-03-10 16:30:00+00', '2026-03-10 16:30:00+00', '2026-03-10 16:30:00+00', '2026-03-10 16:30:00+00', '2026-03-10 16:00:00+00', '1', '4'),
('hourly', '2026-03-10 17:00:00+00', 'load', NULL, '2026-03-10 17:30:00+00', '2026-03-10 17:30:00+00', '2026-03-10 17:30:00+00', '2026-03-10 17:30:00+00', '2026-03-10 17:00:00+00', '1', '4'),
('hourly', '2026-03-10 18:00:00+00', 'load', NULL, '2026-03-10 18:30:00+00', '2026-03-10 18:30:00+00', '2026-03-10 18:30:00+00', '2026-03-10 18:30:00+00', '2026-03-10 18:00:00+00', '1', '4'),
('hourly', '2026-03-10 19:00:00+00', 'load', NULL, '2026-03-10 19:30:00+00', '2026-03-10 19:30:00+00', '2026-03-10 19:30:00+00', '2026-03-10 19:30:00+00', '2026-03-10 19:00:00+00', '1', '4'),
('hourly', '2026-03-10 20:00:00+00', 'load', NULL, '2026-03-10 20:30:00+00', '2026-03-10 20:30:00+00', '2026-03-10 20:30:00+00', '2026-03-10 20:30:00+00', '2026-03-10 20:00:00+00', '1', '4'),
('hourly', '2026-03-10 21:00:00+00', 'load', NULL, '2026-03-10 21:30:00+00', '2026-03-10 21:30:00+00', '2026-03-10 21:30:00+00', '2026-03-10 21:30:00+00', '2026-03-10 21:00:00+00', '1', '4'),
('hourly', '2026-03-10 22:00:00+00', 'load', NULL, '2026-03-10 22:30:00+00', '2026-03-10 22:30:00+00', '2026-03-10 22:30:00+00', '2026-03-10 22:30:00+00', '2026-03-10 22:00:00+00', '1', '4'),
('hourly', '2026-03-10 23:00:00+00', 'load', NULL, '2026-03-10 23:30:00+00', '2026-03-10 23:30:00+00', '2026-03-10 23:30:00+00', '2026-03-10 23:30:00+00', '2026-03-10 23:00:00+00', '1', '4');
CREATE TABLE tsb_removed.pipe_meters_peaks_in_2c81497f(ts TIMESTAMP WITH TIME ZONE, kw BIGINT, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.pipeline_status(ts TIMESTAMP WITH TIME ZONE, pipeline VARCHAR, process VARCHAR, state VARCHAR, rows_read BIGINT, rows_per_s DOUBLE, lag BIGINT, dead_letters BIGINT, "error" VARCHAR, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.readings(ts TIMESTAMP WITH TIME ZONE, host VARCHAR, "value" BIGINT, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.reports(ts TIMESTAMP WITH TIME ZONE, report VARCHAR, period_start TIMESTAMP WITH TIME ZONE, period_end TIMESTAMP WITH TIME ZONE, as_of TIMESTAMP WITH TIME ZONE, deadlines BIGINT, on_time BIGINT, misses BIGINT, near_misses BIGINT, files VARCHAR, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.silences(ts TIMESTAMP WITH TIME ZONE, id VARCHAR, change VARCHAR, "source" VARCHAR, kind VARCHAR, task VARCHAR, channel VARCHAR, starts_at TIMESTAMP WITH TIME ZONE, ends_at TIMESTAMP WITH TIME ZONE, who VARCHAR, why VARCHAR, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.stream_schemas(ts TIMESTAMP WITH TIME ZONE, pipeline VARCHAR, node VARCHAR, revision BIGINT, "columns" VARCHAR, change VARCHAR, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.task_averages(ts TIMESTAMP WITH TIME ZONE, window_start TIMESTAMP WITH TIME ZONE, window_end TIMESTAMP WITH TIME ZONE, task VARCHAR, business_time TIMESTAMP WITH TIME ZONE, avg_runtime_s DOUBLE, avg_finish_s DOUBLE, recorded_at TIMESTAMP WITH TIME ZONE, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.task_priority(ts TIMESTAMP WITH TIME ZONE, task VARCHAR, priority BIGINT, slack_s DOUBLE, baseline VARCHAR, weight BIGINT, _seq BIGINT, _removed_seq BIGINT);
INSERT INTO tsb_removed."task_priority" VALUES
('2026-03-10 00:00:00+00', 'load', '1', '1800.0', 'hourly', '1735000', '1', '2'),
('2026-03-10 00:00:00+00', 'archive', '1', '32400.0', 'daily', '1480000', '1', '2'),
('2026-03-10 00:20:00+00', 'load', '1', '900.0', 'hourly', '1743000', '2', '3'),
('2026-03-10 00:20:00+00', 'archive', '1', '31740.0', 'daily', '1486000', '2', '4'),
('2026-03-10 00:20:01+00', 'load', '1', '600.0', 'hourly', '1745020', '3', '4');
CREATE TABLE tsb_removed.task_runs(task VARCHAR, business_time TIMESTAMP WITH TIME ZONE, attempt BIGINT, status VARCHAR, started_at TIMESTAMP WITH TIME ZONE, ended_at TIMESTAMP WITH TIME ZONE, kind VARCHAR, run_id VARCHAR, shard VARCHAR, queued_at TIMESTAMP WITH TIME ZONE, max_attempts BIGINT, recorded_at TIMESTAMP WITH TIME ZONE, business_date DATE, _seq BIGINT, _removed_seq BIGINT);
INSERT INTO tsb_removed."task_runs" VALUES
('extract', '2026-03-10 00:00:00+00', '1', 'running', '2026-03-10 00:20:00+00', NULL, 'scheduled', '00000000-0000-0000-0000-000000000001', NULL, NULL, NULL, '2026-03-10 00:20:00+00', '2026-03-10', '4', '8'),
('publish', '2026-03-10 00:00:00+00', '1', 'running', '2026-03-10 00:20:00+00', NULL, 'scheduled', '00000000-0000-0000-0000-000000000002', NULL, NULL, NULL, '2026-03-10 00:20:00+00', '2026-03-10', '4', '8');
CREATE TABLE tsb_removed.task_stats(ts TIMESTAMP WITH TIME ZONE, window_start TIMESTAMP WITH TIME ZONE, window_end TIMESTAMP WITH TIME ZONE, task VARCHAR, business_time TIMESTAMP WITH TIME ZONE, attempt BIGINT, runtime_s DOUBLE, avg_runtime_s DOUBLE, slowdown_ratio DOUBLE, run_id VARCHAR, kind VARCHAR, recorded_at TIMESTAMP WITH TIME ZONE, _seq BIGINT, _removed_seq BIGINT);
CREATE TABLE tsb_removed.threes(ts TIMESTAMP WITH TIME ZONE, window_start TIMESTAMP WITH TIME ZONE, window_end TIMESTAMP WITH TIME ZONE, host VARCHAR, most BIGINT, _seq BIGINT, _removed_seq BIGINT);
INSERT INTO tsb_removed."threes" VALUES
('2026-03-09 22:53:00+00', '2026-03-09 22:53:00+00', '2026-03-09 23:57:00+00', 'b', '93', '1', '2'),
('2026-03-09 22:54:00+00', '2026-03-09 22:54:00+00', '2026-03-09 23:57:00+00', 'a', '93', '1', '2');
CREATE TABLE tsb_removed.totals(ts TIMESTAMP WITH TIME ZONE, window_start TIMESTAMP WITH TIME ZONE, window_end TIMESTAMP WITH TIME ZONE, host VARCHAR, n BIGINT, total HUGEINT, _seq BIGINT, _removed_seq BIGINT);
INSERT INTO tsb_removed."totals" VALUES
('2026-03-10 00:00:00+00', '2026-03-09 23:00:00+00', '2026-03-10 00:00:00+00', 'b', '27', '1405', '1', '3'),
('2026-03-10 00:40:00+00', '2026-03-09 23:40:00+00', '2026-03-10 00:40:00+00', 'b', '22', '848', '2', '3'),
('2026-03-10 01:00:00+00', '2026-03-10 00:00:00+00', '2026-03-10 01:00:00+00', 'b', '9', '200', '2', '3'),
('2026-03-10 00:40:00+00', '2026-03-09 23:40:00+00', '2026-03-10 00:40:00+00', 'a', '20', '1103', '2', '3'),
('2026-03-10 01:00:00+00', '2026-03-10 00:00:00+00', '2026-03-10 01:00:00+00', 'a', '9', '510', '2', '3'),
('2026-03-10 00:00:00+00', '2026-03-09 23:00:00+00', '2026-03-10 00:00:00+00', 'a', '30', '1454', '1', '3'),
('2026-03-10 00:20:00+00', '2026-03-09 23:20:00+00', '2026-03-10 00:20:00+00', 'b', '31', '1372', '1', '3'),
('2026-03-10 00:20:00+00', '2026-03-09 23:20:00+00', '2026-03-10 00:20:00+00', 'a', '27', '1365', '1', '3');
CREATE TABLE tsb_stored._folder_files(ts TIMESTAMP WITH TIME ZONE, folder VARCHAR, "name" VARCHAR, size BIGINT, modified BIGINT, inode BIGINT, changed BIGINT, gone BOOLEAN, _seq BIGINT);
INSERT INTO tsb_stored."_folder_files" VALUES
('2026-03-10 01:20:01+00', 'inbox', '2026031000.csv', '0', '1798900758408159', '9937799', '1798900758408159', 'true', '3'),
('2026-03-10 01:20:01+00', 'inbox', '2026031001.csv', '0', '1798900759596159', '9937943', '1798900759596159', 'true', '3');
CREATE TABLE tsb_stored._idempotency_keys(ts TIMESTAMP WITH TIME ZONE, id BIGINT, id_rest BIGINT, "content" BIGINT, "read" BIGINT, changed BIGINT, "write" BIGINT, _seq BIGINT);
INSERT INTO tsb_stored."_idempotency_keys" VALUES
('2026-03-10 00:20:00+00', '-5637427230346383080', '4705430367251404129', '-5836591310324163934', '1', '1', NULL, '1'),
('2026-03-10 00:20:00+00', '-7134704985121846436', '9074419537554993888', '-8390889661252518949', '40', '40', NULL, '2'),
('2026-03-10 00:20:00+00', '5382794035353019826', '-8872091646067904351', '-7983490511024105765', '40', '40', NULL, '3'),
('2026-03-10 00:20:00+00', '-8405450144682957008', '-787349728937048818', '10594367619440184', '1', '1', NULL, '4'),
('2026-03-10 01:20:00+00', '-7190119933896887786', '3004274804612802288', '2077721303613238810', '1', '1', NULL, '5'),
('2026-03-10 01:20:00+00', '-2984264108064774416', '-2572526633957281516', '-3595637082066067707', '40', '40', NULL, '6'),
('2026-03-10 01:20:00+00', '-5641731434921088821', '-4792243260740380658', '-4961844252227464169', '40', '40', NULL, '7'),
('2026-03-10 01:20:00+00', '-7022664090921292133', '1013273453254143627', '-1398194554906599930', '1', '1', NULL, '8');
CREATE TABLE tsb_stored._lineage_memory(ts TIMESTAMP WITH TIME ZONE, entries VARCHAR, _seq BIGINT);
INSERT INTO tsb_stored."_lineage_memory" VALUES
('2026-03-10 00:20:00+00', '[["run","00000000-0000-0000-0000-000000000001",1773102000000000,null,null,null,false,"etl","extract",1773102000000000,null,null,null,null,null,null,null,null,null,null,null,null,null,null,null],["run","00000000-0000-0000-0000-000000000002",1773102000000000,null,null,null,false,"etl","publish",1773102000000000,null,null,null,null,null,null,null,null,null,null,null,null,null,null,null],["job","etl","extract",{"seen":[1773100800000000,""],"writes\u0000warehouse\u0000orders":[1773100800000000,""]}],["job","etl","publish",{"seen":[1773100800000000,""],"reads\u0000warehouse\u0000orders":[1773100800000000,""]}],["owner","extract","etl"],["owner","publish","etl"]]', '1'),
('2026-03-10 01:20:00+00', '[["run","00000000-0000-0000-0000-000000000001",1773105300000000,1773105300000000,"success",null,false,"etl","extract",1773102000000000,null,null,null,null,null,null,null,null,null,null,null,null,null,null,null],["run","00000000-0000-0000-0000-000000000002",1773105300000000,1773105300000000,"success",null,false,"etl","publish",1773102000000000,null,null,null,null,null,null,null,null,null,null,null,null,null,null,null],["run","00000000-0000-0000-0000-000000000003",1773105600000000,null,null,null,false,"etl","extract",1773105600000000,null,null,null,null,null,null,null,null,null,null,null,null,null,null,null],["run","00000000-0000-0000-0000-000000000004",1773105600000000,null,null,null,false,"etl","publish",1773105600000000,null,null,null,null,null,null,null,null,null,null,null,null,null,null,null],["job","etl","extract",{"seen":[1773104400000000,""],"writes\u0000warehouse\u0000orders":[1773104400000000,""]}],["job","etl","publish",{"seen":[1773104400000000,""],"reads\u0000warehouse\u0000orders":[1773104400000000,""]}]]', '2');
CREATE TABLE tsb_stored._threes_state(host VARCHAR, _number BIGINT, _first TIMESTAMP WITH TIME ZONE, _last TIMESTAMP WITH TIME ZONE, _seen BIGINT, _wstart TIMESTAMP WITH TIME ZONE, _fires_at TIMESTAMP WITH TIME ZONE, _open BOOLEAN, _n0 BIGINT, _skip BIGINT, _trail BIGINT, _seq BIGINT);
INSERT INTO tsb_stored."_threes_state" VALUES
('a', '1', '2026-03-09 22:54:00+00', '2026-03-09 23:52:00+00', '29', '2026-03-09 22:54:00+00', NULL, 'true', '1', '0', '0', '3'),
('b', '1', '2026-03-09 22:53:00+00', '2026-03-09 23:51:00+00', '26', '2026-03-09 22:53:00+00', NULL, 'true', '1', '0', '0', '3'),
('a', '2', '2026-03-09 23:55:59.999999+00', '2026-03-10 01:18:59.999999+00', '80', '2026-03-10 00:43:59.999999+00', NULL, 'true', '61', '0', '0', '4'),
('b', '2', '2026-03-09 23:51:59.999999+00', '2026-03-10 01:18:59.999999+00', '80', '2026-03-10 00:32:59.999999+00', NULL, 'true', '61', '0', '0', '4');
CREATE TABLE tsb_stored.acknowledgements(ts TIMESTAMP WITH TIME ZONE, event_id VARCHAR, who VARCHAR, why VARCHAR, _seq BIGINT);
INSERT INTO tsb_stored."acknowledgements" VALUES
('2026-03-10 01:20:01+00', '2b61c3b2c616b6c2dc464893', 'operator', NULL, '1');
CREATE TABLE tsb_stored.analysis_status(ts TIMESTAMP WITH TIME ZONE, analysis VARCHAR, state VARCHAR, "error" VARCHAR, "name" VARCHAR, description VARCHAR, categories VARCHAR, "source" VARCHAR, "trigger" VARCHAR, output VARCHAR, revision BIGINT, _seq BIGINT);
INSERT INTO tsb_stored."analysis_status" VALUES
('2026-03-10 00:00:00+00', 'task_stats', 'ok', NULL, 'task_stats', NULL, '[]', 'task_runs', 'data', 'task_stats', '1', '1'),
('2026-03-10 00:00:00+00', 'task_averages', 'ok', NULL, 'task_averages', NULL, '[]', 'task_runs', 'data', 'task_averages', '1', '1'),
('2026-03-10 00:00:00+00', 'totals', 'waiting', NULL, 'totals', NULL, '[]', 'readings', 'sliding', 'totals', '1', '1'),
('2026-03-10 00:00:00+00', 'threes', 'waiting', NULL, 'threes', NULL, '[]', 'readings', 'count', 'threes', '1', '1'),
('2026-03-10 00:00:00+00', 'hot', 'waiting', NULL, 'hot', NULL, '[]', 'heat', 'data', 'hot', '1', '1'),
('2026-03-10 00:00:00+00', 'meters.peaks', 'waiting', NULL, 'meters.peaks', NULL, '[]', 'pipe_meters_peaks_in_2c81497f', 'periodic', 'meter_peaks', '1', '1'),
('2026-03-10 00:20:01+00', 'totals', 'ok', NULL, 'totals', NULL, '[]', 'readings', 'sliding', 'totals', '2', '2'),
('2026-03-10 00:20:01+00', 'threes', 'ok', NULL, 'threes', NULL, '[]', 'readings', 'count', 'threes', '2', '2'),
('2026-03-10 00:20:01+00', 'hot', 'ok', NULL, 'hot', NULL, '[]', 'heat', 'data', 'hot', '2', '2'),
('2026-03-10 00:20:01+00', 'meters.peaks', 'ok', NULL, 'meters.peaks', NULL, '[]', 'pipe_meters_peaks_in_2c81497f', 'periodic', 'meter_peaks', '2', '2');
CREATE TABLE tsb_stored.baseline_instances(baseline VARCHAR, business_time TIMESTAMP WITH TIME ZONE, period_end TIMESTAMP WITH TIME ZONE, planned_at TIMESTAMP WITH TIME ZONE, warn_at TIMESTAMP WITH TIME ZONE, commit_at TIMESTAMP WITH TIME ZONE, closes_at TIMESTAMP WITH TIME ZONE, _settings VARCHAR, _graph_seq BIGINT, _seq BIGINT);
INSERT INTO tsb_stored."baseline_instances" VALUES
('hourly', '2026-03-10 00:00:00+00', '2026-03-10 01:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 00:30:00+00', '2026-03-10 00:30:00+00', '2026-03-10 03:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 01:00:00+00', '2026-03-10 02:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 01:30:00+00', '2026-03-10 01:30:00+00', '2026-03-10 04:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 02:00:00+00', '2026-03-10 03:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 02:30:00+00', '2026-03-10 02:30:00+00', '2026-03-10 05:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 03:00:00+00', '2026-03-10 04:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 03:30:00+00', '2026-03-10 03:30:00+00', '2026-03-10 06:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 04:00:00+00', '2026-03-10 05:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 04:30:00+00', '2026-03-10 04:30:00+00', '2026-03-10 07:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 05:00:00+00', '2026-03-10 06:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 05:30:00+00', '2026-03-10 05:30:00+00', '2026-03-10 08:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 06:00:00+00', '2026-03-10 07:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 06:30:00+00', '2026-03-10 06:30:00+00', '2026-03-10 09:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 07:00:00+00', '2026-03-10 08:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 07:30:00+00', '2026-03-10 07:30:00+00', '2026-03-10 10:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 08:00:00+00', '2026-03-10 09:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 08:30:00+00', '2026-03-10 08:30:00+00', '2026-03-10 11:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 09:00:00+00', '2026-03-10 10:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 09:30:00+00', '2026-03-10 09:30:00+00', '2026-03-10 12:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 10:00:00+00', '2026-03-10 11:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 10:30:00+00', '2026-03-10 10:30:00+00', '2026-03-10 13:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 11:00:00+00', '2026-03-10 12:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 11:30:00+00', '2026-03-10 11:30:00+00', '2026-03-10 14:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 12:00:00+00', '2026-03-10 13:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 12:30:00+00', '2026-03-10 12:30:00+00', '2026-03-10 15:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 13:00:00+00', '2026-03-10 14:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 13:30:00+00', '2026-03-10 13:30:00+00', '2026-03-10 16:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 14:00:00+00', '2026-03-10 15:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 14:30:00+00', '2026-03-10 14:30:00+00', '2026-03-10 17:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 15:00:00+00', '2026-03-10 16:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 15:30:00+00', '2026-03-10 15:30:00+00', '2026-03-10 18:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 16:00:00+00', '2026-03-10 17:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 16:30:00+00', '2026-03-10 16:30:00+00', '2026-03-10 19:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 17:00:00+00', '2026-03-10 18:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 17:30:00+00', '2026-03-10 17:30:00+00', '2026-03-10 20:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 18:00:00+00', '2026-03-10 19:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 18:30:00+00', '2026-03-10 18:30:00+00', '2026-03-10 21:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 19:00:00+00', '2026-03-10 20:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 19:30:00+00', '2026-03-10 19:30:00+00', '2026-03-10 22:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 20:00:00+00', '2026-03-10 21:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 20:30:00+00', '2026-03-10 20:30:00+00', '2026-03-10 23:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 21:00:00+00', '2026-03-10 22:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 21:30:00+00', '2026-03-10 21:30:00+00', '2026-03-11 00:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 22:00:00+00', '2026-03-10 23:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 22:30:00+00', '2026-03-10 22:30:00+00', '2026-03-11 01:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('hourly', '2026-03-10 23:00:00+00', '2026-03-11 00:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 23:30:00+00', '2026-03-10 23:30:00+00', '2026-03-11 02:30:00+00', '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '1', '4'),
('daily', '2026-03-10 00:00:00+00', '2026-03-11 00:00:00+00', '2026-03-10 00:20:00.000001+00', '2026-03-10 09:05:00+00', '2026-03-10 09:05:00+00', '2026-03-11 09:05:00+00', '{"tasks":["archive"],"schedule":"0 0 * * *","commit":"09:00","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"24h","slowdown":0.3,"priority":1,"notify":[],"enabled":true}', '1', '5');
CREATE TABLE tsb_stored.baseline_status(ts TIMESTAMP WITH TIME ZONE, baseline VARCHAR, business_time TIMESTAMP WITH TIME ZONE, status VARCHAR, estimated_finish TIMESTAMP WITH TIME ZONE, historical_finish TIMESTAMP WITH TIME ZONE, warn_at TIMESTAMP WITH TIME ZONE, commit_at TIMESTAMP WITH TIME ZONE, slack_s DOUBLE, blocking_task VARCHAR, finished_at TIMESTAMP WITH TIME ZONE, finish_p90 TIMESTAMP WITH TIME ZONE, miss_probability DOUBLE, _seq BIGINT);
INSERT INTO tsb_stored."baseline_status" VALUES
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 00:00:00+00', 'unknown', '2026-03-10 00:00:00+00', NULL, '2026-03-10 00:30:00+00', '2026-03-10 00:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 01:00:00+00', 'unknown', '2026-03-10 01:00:00+00', NULL, '2026-03-10 01:30:00+00', '2026-03-10 01:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 02:00:00+00', 'unknown', '2026-03-10 02:00:00+00', NULL, '2026-03-10 02:30:00+00', '2026-03-10 02:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 03:00:00+00', 'unknown', '2026-03-10 03:00:00+00', NULL, '2026-03-10 03:30:00+00', '2026-03-10 03:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 04:00:00+00', 'unknown', '2026-03-10 04:00:00+00', NULL, '2026-03-10 04:30:00+00', '2026-03-10 04:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 05:00:00+00', 'unknown', '2026-03-10 05:00:00+00', NULL, '2026-03-10 05:30:00+00', '2026-03-10 05:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 06:00:00+00', 'unknown', '2026-03-10 06:00:00+00', NULL, '2026-03-10 06:30:00+00', '2026-03-10 06:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 07:00:00+00', 'unknown', '2026-03-10 07:00:00+00', NULL, '2026-03-10 07:30:00+00', '2026-03-10 07:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 08:00:00+00', 'unknown', '2026-03-10 08:00:00+00', NULL, '2026-03-10 08:30:00+00', '2026-03-10 08:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 09:00:00+00', 'unknown', '2026-03-10 09:00:00+00', NULL, '2026-03-10 09:30:00+00', '2026-03-10 09:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 10:00:00+00', 'unknown', '2026-03-10 10:00:00+00', NULL, '2026-03-10 10:30:00+00', '2026-03-10 10:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 11:00:00+00', 'unknown', '2026-03-10 11:00:00+00', NULL, '2026-03-10 11:30:00+00', '2026-03-10 11:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 12:00:00+00', 'unknown', '2026-03-10 12:00:00+00', NULL, '2026-03-10 12:30:00+00', '2026-03-10 12:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 13:00:00+00', 'unknown', '2026-03-10 13:00:00+00', NULL, '2026-03-10 13:30:00+00', '2026-03-10 13:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 14:00:00+00', 'unknown', '2026-03-10 14:00:00+00', NULL, '2026-03-10 14:30:00+00', '2026-03-10 14:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 15:00:00+00', 'unknown', '2026-03-10 15:00:00+00', NULL, '2026-03-10 15:30:00+00', '2026-03-10 15:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 16:00:00+00', 'unknown', '2026-03-10 16:00:00+00', NULL, '2026-03-10 16:30:00+00', '2026-03-10 16:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 17:00:00+00', 'unknown', '2026-03-10 17:00:00+00', NULL, '2026-03-10 17:30:00+00', '2026-03-10 17:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 18:00:00+00', 'unknown', '2026-03-10 18:00:00+00', NULL, '2026-03-10 18:30:00+00', '2026-03-10 18:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 19:00:00+00', 'unknown', '2026-03-10 19:00:00+00', NULL, '2026-03-10 19:30:00+00', '2026-03-10 19:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 20:00:00+00', 'unknown', '2026-03-10 20:00:00+00', NULL, '2026-03-10 20:30:00+00', '2026-03-10 20:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 21:00:00+00', 'unknown', '2026-03-10 21:00:00+00', NULL, '2026-03-10 21:30:00+00', '2026-03-10 21:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 22:00:00+00', 'unknown', '2026-03-10 22:00:00+00', NULL, '2026-03-10 22:30:00+00', '2026-03-10 22:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'hourly', '2026-03-10 23:00:00+00', 'unknown', '2026-03-10 23:00:00+00', NULL, '2026-03-10 23:30:00+00', '2026-03-10 23:30:00+00', '1800.0', 'load', NULL, NULL, NULL, '1'),
('2026-03-09 22:00:00+00', 'daily', '2026-03-10 00:00:00+00', 'unknown', '2026-03-10 00:00:00+00', NULL, '2026-03-10 09:00:00+00', '2026-03-10 09:00:00+00', '32400.0', 'archive', NULL, NULL, NULL, '2'),
('2026-03-10 00:15:00+00', 'hourly', '2026-03-10 00:00:00+00', 'unknown', '2026-03-10 00:15:00+00', NULL, '2026-03-10 00:30:00+00', '2026-03-10 00:30:00+00', '900.0', 'load', NULL, NULL, NULL, '3'),
('2026-03-10 00:00:00.000001+00', 'daily', '2026-03-10 00:00:00+00', 'unknown', '2026-03-10 00:00:00+00', NULL, '2026-03-10 09:05:00+00', '2026-03-10 09:05:00+00', '32700.0', 'archive', NULL, NULL, NULL, '4'),
('2026-03-10 00:16:00+00', 'daily', '2026-03-10 00:00:00+00', 'unknown', '2026-03-10 00:16:00+00', NULL, '2026-03-10 09:05:00+00', '2026-03-10 09:05:00+00', '31740.0', 'archive', NULL, NULL, NULL, '4'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 00:00:00+00', 'safe', '2026-03-10 00:20:00+00', NULL, '2026-03-10 00:30:00+00', '2026-03-10 00:30:00+00', '600.0', NULL, '2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', '0.0', '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 01:00:00+00', 'safe', '2026-03-10 01:20:00+00', NULL, '2026-03-10 01:30:00+00', '2026-03-10 01:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 02:00:00+00', 'safe', '2026-03-10 02:20:00+00', NULL, '2026-03-10 02:30:00+00', '2026-03-10 02:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 03:00:00+00', 'safe', '2026-03-10 03:20:00+00', NULL, '2026-03-10 03:30:00+00', '2026-03-10 03:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 04:00:00+00', 'safe', '2026-03-10 04:20:00+00', NULL, '2026-03-10 04:30:00+00', '2026-03-10 04:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 05:00:00+00', 'safe', '2026-03-10 05:20:00+00', NULL, '2026-03-10 05:30:00+00', '2026-03-10 05:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 06:00:00+00', 'safe', '2026-03-10 06:20:00+00', NULL, '2026-03-10 06:30:00+00', '2026-03-10 06:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 07:00:00+00', 'safe', '2026-03-10 07:20:00+00', NULL, '2026-03-10 07:30:00+00', '2026-03-10 07:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 08:00:00+00', 'safe', '2026-03-10 08:20:00+00', NULL, '2026-03-10 08:30:00+00', '2026-03-10 08:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 09:00:00+00', 'safe', '2026-03-10 09:20:00+00', NULL, '2026-03-10 09:30:00+00', '2026-03-10 09:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 10:00:00+00', 'safe', '2026-03-10 10:20:00+00', NULL, '2026-03-10 10:30:00+00', '2026-03-10 10:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 11:00:00+00', 'safe', '2026-03-10 11:20:00+00', NULL, '2026-03-10 11:30:00+00', '2026-03-10 11:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 12:00:00+00', 'safe', '2026-03-10 12:20:00+00', NULL, '2026-03-10 12:30:00+00', '2026-03-10 12:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 13:00:00+00', 'safe', '2026-03-10 13:20:00+00', NULL, '2026-03-10 13:30:00+00', '2026-03-10 13:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 14:00:00+00', 'safe', '2026-03-10 14:20:00+00', NULL, '2026-03-10 14:30:00+00', '2026-03-10 14:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 15:00:00+00', 'safe', '2026-03-10 15:20:00+00', NULL, '2026-03-10 15:30:00+00', '2026-03-10 15:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 16:00:00+00', 'safe', '2026-03-10 16:20:00+00', NULL, '2026-03-10 16:30:00+00', '2026-03-10 16:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 17:00:00+00', 'safe', '2026-03-10 17:20:00+00', NULL, '2026-03-10 17:30:00+00', '2026-03-10 17:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 18:00:00+00', 'safe', '2026-03-10 18:20:00+00', NULL, '2026-03-10 18:30:00+00', '2026-03-10 18:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 19:00:00+00', 'safe', '2026-03-10 19:20:00+00', NULL, '2026-03-10 19:30:00+00', '2026-03-10 19:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 20:00:00+00', 'safe', '2026-03-10 20:20:00+00', NULL, '2026-03-10 20:30:00+00', '2026-03-10 20:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 21:00:00+00', 'safe', '2026-03-10 21:20:00+00', NULL, '2026-03-10 21:30:00+00', '2026-03-10 21:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 22:00:00+00', 'safe', '2026-03-10 22:20:00+00', NULL, '2026-03-10 22:30:00+00', '2026-03-10 22:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 00:20:00.000001+00', 'hourly', '2026-03-10 23:00:00+00', 'safe', '2026-03-10 23:20:00+00', NULL, '2026-03-10 23:30:00+00', '2026-03-10 23:30:00+00', '600.0', 'load', NULL, NULL, NULL, '5'),
('2026-03-10 01:06:00+00', 'hourly', '2026-03-10 01:00:00+00', 'safe', '2026-03-10 01:26:00+00', '2026-03-10 01:20:00+00', '2026-03-10 01:30:00+00', '2026-03-10 01:30:00+00', '240.0', 'load', NULL, NULL, NULL, '6'),
('2026-03-10 01:10:00+00', 'hourly', '2026-03-10 01:00:00+00', 'breached', '2026-03-10 01:30:00+00', '2026-03-10 01:20:00+00', '2026-03-10 01:30:00+00', '2026-03-10 01:30:00+00', '0.0', 'load', NULL, NULL, NULL, '6'),
('2026-03-10 00:31:00+00', 'daily', '2026-03-10 00:00:00+00', 'unknown', '2026-03-10 00:31:00+00', NULL, '2026-03-10 09:05:00+00', '2026-03-10 09:05:00+00', '30840.0', 'archive', NULL, NULL, NULL, '7'),
('2026-03-10 00:46:00+00', 'daily', '2026-03-10 00:00:00+00', 'unknown', '2026-03-10 00:46:00+00', NULL, '2026-03-10 09:05:00+00', '2026-03-10 09:05:00+00', '29940.0', 'archive', NULL, NULL, NULL, '7'),
('2026-03-10 01:01:00+00', 'daily', '2026-03-10 00:00:00+00', 'unknown', '2026-03-10 01:01:00+00', NULL, '2026-03-10 09:05:00+00', '2026-03-10 09:05:00+00', '29040.0', 'archive', NULL, NULL, NULL, '7'),
('2026-03-10 01:16:00+00', 'daily', '2026-03-10 00:00:00+00', 'unknown', '2026-03-10 01:16:00+00', NULL, '2026-03-10 09:05:00+00', '2026-03-10 09:05:00+00', '28140.0', 'archive', NULL, NULL, NULL, '7');
CREATE TABLE tsb_stored.config_edits(ts TIMESTAMP WITH TIME ZONE, kind VARCHAR, "name" VARCHAR, revision BIGINT, change VARCHAR, via VARCHAR, who VARCHAR, changes VARCHAR, settings VARCHAR, _seq BIGINT);
INSERT INTO tsb_stored."config_edits" VALUES
('2026-03-10 00:00:00+00', 'analyses', 'hot', '1', 'created', 'start', NULL, '[{"key": "source", "before": null, "after": "heat"}, {"key": "trigger.kind", "before": null, "after": "data"}, {"key": "sql", "before": null, "after": "SELECT max(celsius) AS celsius FROM window_rows"}, {"key": "event.when", "before": null, "after": "celsius > 90"}, {"key": "event.notify", "before": null, "after": ["oncall"]}]', '{"source": "heat", "trigger": {"kind": "data"}, "sql": "SELECT max(celsius) AS celsius FROM window_rows", "event": {"when": "celsius > 90", "notify": ["oncall"]}}', '1'),
('2026-03-10 00:00:00+00', 'analyses', 'threes', '1', 'created', 'start', NULL, '[{"key": "source", "before": null, "after": "readings"}, {"key": "partition_by", "before": null, "after": ["host"]}, {"key": "trigger.kind", "before": null, "after": "count"}, {"key": "trigger.rows", "before": null, "after": 30}, {"key": "sql", "before": null, "after": "SELECT max(value) AS most FROM window_rows"}]', '{"source": "readings", "partition_by": ["host"], "trigger": {"kind": "count", "rows": 30}, "sql": "SELECT max(value) AS most FROM window_rows"}', '1'),
('2026-03-10 00:00:00+00', 'analyses', 'totals', '1', 'created', 'start', NULL, '[{"key": "source", "before": null, "after": "readings"}, {"key": "partition_by", "before": null, "after": ["host"]}, {"key": "trigger.kind", "before": null, "after": "sliding"}, {"key": "trigger.every", "before": null, "after": "20m"}, {"key": "trigger.interval", "before": null, "after": "1h"}, {"key": "sql", "before": null, "after": "SELECT count(*) AS n, sum(value) AS total FROM window_rows"}]', '{"source": "readings", "partition_by": ["host"], "trigger": {"kind": "sliding", "every": "20m", "interval": "1h"}, "sql": "SELECT count(*) AS n, sum(value) AS total FROM window_rows"}', '1'),
('2026-03-10 00:00:00+00', 'baselines', 'daily', '1', 'created', 'start', NULL, '[{"key": "tasks", "before": null, "after": ["archive"]}, {"key": "commit", "before": null, "after": "09:00"}]', '{"tasks": ["archive"], "commit": "09:00"}', '1'),
('2026-03-10 00:00:00+00', 'baselines', 'hourly', '1', 'created', 'start', NULL, '[{"key": "tasks", "before": null, "after": ["load"]}, {"key": "schedule", "before": null, "after": "0 * * * *"}, {"key": "within", "before": null, "after": "30m"}, {"key": "give_up", "before": null, "after": "3h"}, {"key": "notify", "before": null, "after": ["oncall"]}]', '{"tasks": ["load"], "schedule": "0 * * * *", "within": "30m", "give_up": "3h", "notify": ["oncall"]}', '1'),
('2026-03-10 00:00:00+00', 'cutoffs', 'export', '1', 'created', 'start', NULL, '[{"key": "task", "before": null, "after": "export"}, {"key": "cron", "before": null, "after": "40 * * * *"}, {"key": "max_advance", "before": null, "after": "1h"}]', '{"task": "export", "cron": "40 * * * *", "max_advance": "1h"}', '1'),
('2026-03-10 00:00:00+00', 'pipelines', 'meters', '1', 'created', 'start', NULL, '[{"key": "flow", "before": null, "after": ["log -> raw | peaks", "peaks -> store"]}, {"key": "schema.meter.ts", "before": null, "after": "timestamp"}, {"key": "schema.meter.kw", "before": null, "after": "bigint"}, {"key": "nodes.log.type", "before": null, "after": "file"}, {"key": "nodes.log.path", "before": null, "after": "meters.jsonl"}, {"key": "nodes.log.schema", "before": null, "after": "meter"}, {"key": "nodes.raw.type", "before": null, "after": "table"}, {"key": "nodes.raw.table", "before": null, "after": "meter_rows"}, {"key": "nodes.store.type", "before": null, "after": "table"}, {"key": "nodes.store.table", "before": null, "after": "meter_peaks"}, {"key": "nodes.peaks.type", "before": null, "after": "aggregate"}, {"key": "nodes.peaks.trigger.kind", "before": null, "after": "periodic"}, {"key": "nodes.peaks.trigger.every", "before": null, "after": "30m"}, {"key": "nodes.peaks.sql", "before": null, "after": "SELECT count(*) AS n, max(kw) AS peak FROM input"}]', '{"flow": ["log -> raw | peaks", "peaks -> store"], "schema": {"meter": {"ts": "timestamp", "kw": "bigint"}}, "nodes": {"log": {"type": "file", "path": "meters.jsonl", "schema": "meter"}, "raw": {"type": "table", "table": "meter_rows"}, "store": {"type": "table", "table": "meter_peaks"}, "peaks": {"type": "aggregate", "trigger": {"kind": "periodic", "every": "30m"}, "sql": "SELECT count(*) AS n, max(kw) AS peak FROM input"}}}', '1');
CREATE TABLE tsb_stored.config_history(ts TIMESTAMP WITH TIME ZONE, kind VARCHAR, "name" VARCHAR, revision BIGINT, change VARCHAR, changed VARCHAR, settings VARCHAR, _seq BIGINT);
INSERT INTO tsb_stored."config_history" VALUES
('2026-03-10 00:00:00+00', 'analysis', 'hot', '1', 'created', NULL, '{"source":"heat","trigger":{"kind":"data"},"sql":"SELECT max(celsius) AS celsius FROM window_rows","event":{"when":"celsius > 90","notify":["oncall"]}}', '1'),
('2026-03-10 00:00:00+00', 'analysis', 'meters.peaks', '1', 'created', NULL, '{"enabled":true,"source":"pipe_meters_peaks_in_2c81497f","partition_by":[],"time":null,"trigger":{"kind":"periodic","every":"30m"},"sql":"SELECT count(*) AS n, max(kw) AS peak FROM window_rows","into":"meter_peaks","wait":"0s","empty":false}', '1'),
('2026-03-10 00:00:00+00', 'analysis', 'threes', '1', 'created', NULL, '{"source":"readings","partition_by":["host"],"trigger":{"kind":"count","rows":30},"sql":"SELECT max(value) AS most FROM window_rows"}', '1'),
('2026-03-10 00:00:00+00', 'analysis', 'totals', '1', 'created', NULL, '{"source":"readings","partition_by":["host"],"trigger":{"kind":"sliding","every":"20m","interval":"1h"},"sql":"SELECT count(*) AS n, sum(value) AS total FROM window_rows"}', '1'),
('2026-03-10 00:00:00+00', 'baseline', 'daily', '1', 'created', NULL, '{"tasks":["archive"],"schedule":"0 0 * * *","commit":"09:00","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"24h","slowdown":0.3,"priority":1,"notify":[],"enabled":true}', '2'),
('2026-03-10 00:00:00+00', 'baseline', 'hourly', '1', 'created', NULL, '{"tasks":["load"],"schedule":"0 * * * *","within":"30m","margin":"0s","timezone":"UTC","business_timezone":"UTC","plan_at":"22:00","give_up":"3h","slowdown":0.3,"priority":1,"notify":["oncall"],"enabled":true}', '2'),
('2026-03-10 00:00:00+00', 'cutoff', 'export', '1', 'created', NULL, '{"task":"export","cron":"40 * * * *","max_advance":"1h"}', '3');
CREATE TABLE tsb_stored.cutoff_arrivals(ts TIMESTAMP WITH TIME ZONE, cutoff VARCHAR, due_at TIMESTAMP WITH TIME ZONE, place BIGINT, verdict VARCHAR, task VARCHAR, business_time TIMESTAMP WITH TIME ZONE, run_id VARCHAR, _instance TIMESTAMP WITH TIME ZONE, _run VARCHAR, _seq BIGINT);
INSERT INTO tsb_stored."cutoff_arrivals" VALUES
('2026-03-10 00:20:00+00', 'export', '2026-03-10 00:40:00+00', '1', 'on_time', 'export', '2026-03-10 00:00:00+00', '0', '2026-03-10 00:40:00+00', '', '1'),
('2026-03-10 01:20:00+00', 'export', '2026-03-10 01:40:00+00', '1', 'on_time', 'export', '2026-03-10 01:00:00+00', '1', '2026-03-10 01:40:00+00', '', '2');
CREATE TABLE tsb_stored.cutoff_status(ts TIMESTAMP WITH TIME ZONE, cutoff VARCHAR, due_at TIMESTAMP WITH TIME ZONE, status VARCHAR, expected BIGINT, arrived BIGINT, arrived_at TIMESTAMP WITH TIME ZONE, business_time TIMESTAMP WITH TIME ZONE, run_id VARCHAR, _seq BIGINT);
INSERT INTO tsb_stored."cutoff_status" VALUES
('2026-03-09 23:40:00+00', 'export', '2026-03-10 00:40:00+00', 'pending', '1', '0', NULL, '2026-03-10 00:40:00+00', NULL, '1'),
('2026-03-10 00:20:00.000001+00', 'export', '2026-03-10 00:40:00+00', 'met', '1', '1', '2026-03-10 00:20:00+00', '2026-03-10 00:40:00+00', NULL, '2'),
('2026-03-10 00:40:00+00', 'export', '2026-03-10 01:40:00+00', 'pending', '1', '0', NULL, '2026-03-10 01:40:00+00', NULL, '3'),
('2026-03-10 01:20:00.000001+00', 'export', '2026-03-10 01:40:00+00', 'met', '1', '1', '2026-03-10 01:20:00+00', '2026-03-10 01:40:00+00', NULL, '4');
CREATE TABLE tsb_stored.datasets(ts TIMESTAMP WITH TIME ZONE, task VARCHAR, namespace VARCHAR, dataset VARCHAR, field VARCHAR, "access" VARCHAR, inputs VARCHAR, missing_since TIMESTAMP WITH TIME ZONE, _seq BIGINT);
INSERT INTO tsb_stored."datasets" VALUES
('2026-03-10 00:20:00+00', 'extract', 'warehouse', 'orders', NULL, 'writes', NULL, NULL, '1'),
('2026-03-10 00:20:00+00', 'publish', 'warehouse', 'orders', NULL, 'reads', NULL, NULL, '1');
CREATE TABLE tsb_stored.dead_letters(ts TIMESTAMP WITH TIME ZONE, pipeline VARCHAR, "source" VARCHAR, origin VARCHAR, reason VARCHAR, message VARCHAR, _seq BIGINT);
INSERT INTO tsb_stored."dead_letters" VALUES
('2026-03-10 00:20:00+00', 'meters', 'log', '$FOLDER/meters.jsonl, byte 137', 'column ''kw'': ''none at 0'' is not a 64-bit whole number', '{"kw": "none at 0"}', '1'),
('2026-03-10 01:20:00+00', 'meters', 'log', '$FOLDER/meters.jsonl, byte 294', 'column ''kw'': ''none at 1'' is not a 64-bit whole number', '{"kw": "none at 1"}', '2');
CREATE TABLE tsb_stored.deliveries(ts TIMESTAMP WITH TIME ZONE, channel VARCHAR, "key" VARCHAR, purpose VARCHAR, status VARCHAR, attempt BIGINT, "error" VARCHAR, retry_at TIMESTAMP WITH TIME ZONE, cause VARCHAR, events VARCHAR, duration_s DOUBLE, _seq BIGINT);
INSERT INTO tsb_stored."deliveries" VALUES
('2026-03-10 00:00:00+00', 'oncall', '52b6eb6423b83c6fa93b5d79', 'report', 'sent', '1', NULL, NULL, NULL, '[]', '0.0034087599997292273', '1'),
('2026-03-10 01:20:00+00', 'oncall', '873f65d06c24a4c947b94b6b', 'alert', 'sent', '1', NULL, NULL, 'load', '["2b61c3b2c616b344547d1c1b", "2b61c3b2c616b6c2dc464893"]', '0.005161899996892316', '2'),
('2026-03-10 01:20:01+00', 'oncall', '7233014af8026fe6c7b3db42', 'alert', 'sent', '1', NULL, NULL, NULL, '["f9a0d1d166dcdcc17813449c"]', '0.005060409999714466', '3');
CREATE TABLE tsb_stored.dependencies(task VARCHAR, upstream VARCHAR, "offset" VARCHAR, ts TIMESTAMP WITH TIME ZONE, _seq BIGINT);
INSERT INTO tsb_stored."dependencies" VALUES
('publish', 'extract', NULL, NULL, '1');
CREATE TABLE tsb_stored.edge_sources(ts TIMESTAMP WITH TIME ZONE, "source" VARCHAR, task VARCHAR, upstream VARCHAR, "offset" VARCHAR, _written BIGINT, _seq BIGINT);
INSERT INTO tsb_stored."edge_sources" VALUES
(NULL, 'datasets', 'extract', NULL, NULL, '1', '1'),
(NULL, 'datasets', 'publish', 'extract', NULL, '1', '1');
CREATE TABLE tsb_stored.events(id VARCHAR, ts TIMESTAMP WITH TIME ZONE, "source" VARCHAR, business_time TIMESTAMP WITH TIME ZONE, kind VARCHAR, task VARCHAR, severity VARCHAR, state VARCHAR, recovered_at TIMESTAMP WITH TIME ZONE, message VARCHAR, alert BOOLEAN, recipients VARCHAR, ack BOOLEAN, attributes VARCHAR, _partition VARCHAR, _raised_at TIMESTAMP WITH TIME ZONE, _seq BIGINT);
INSERT INTO tsb_stored."events" VALUES
('2b61c3b2c616b344547d1c1b', '2026-03-10 01:10:00+00', 'hourly', '2026-03-10 01:00:00+00', 'baseline_breached', 'load', 'critical', 'new', NULL, 'hourly for 2026-03-10 01:00 is expected at 01:30, right at its commit time of 01:30 UTC: load has not started and usually takes 20m', 'true', '["oncall"]', NULL, NULL, NULL, NULL, '1'),
('2b61c3b2c616b6c2dc464893', '2026-03-10 01:20:00+00', 'hourly', '2026-03-10 01:00:00+00', 'failure', 'load', 'major', 'new', NULL, 'load failed on attempt 1', 'true', '["oncall"]', NULL, NULL, NULL, NULL, '1'),
('f9a0d1d166dcdcc17813449c', '2026-03-10 01:19:00+00', 'hot', NULL, 'analysis', NULL, 'warning', 'new', NULL, 'hot: celsius > 90', 'true', '["oncall"]', 'false', '{"ts":"2026-03-10T01:19:00.000000Z","window_start":"2026-03-10T01:19:00.000000Z","window_end":"2026-03-10T01:19:00.000000Z","celsius":95}', '{}', '2026-03-10 01:20:01+00', '2');
CREATE TABLE tsb_stored."extensions"(ts TIMESTAMP WITH TIME ZONE, baseline VARCHAR, business_time TIMESTAMP WITH TIME ZONE, commit_at TIMESTAMP WITH TIME ZONE, who VARCHAR, why VARCHAR, _seq BIGINT);
INSERT INTO tsb_stored."extensions" VALUES
('2026-03-10 00:00:00+00', 'daily', '2026-03-10 00:00:00+00', '2026-03-10 09:05:00+00', 'operator', NULL, '1');
CREATE TABLE tsb_stored.heat(ts TIMESTAMP WITH TIME ZONE, celsius BIGINT, _seq BIGINT);
INSERT INTO tsb_stored."heat" VALUES
('2026-03-10 00:19:00+00', '20', '1'),
('2026-03-10 01:19:00+00', '95', '2');
CREATE TABLE tsb_stored.hot(ts TIMESTAMP WITH TIME ZONE, window_start TIMESTAMP WITH TIME ZONE, window_end TIMESTAMP WITH TIME ZONE, celsius BIGINT, _seq BIGINT);
INSERT INTO tsb_stored."hot" VALUES
('2026-03-10 00:19:00+00', '2026-03-10 00:19:00+00', '2026-03-10 00:19:00+00', '20', '1'),
('2026-03-10 01:19:00+00', '2026-03-10 01:19:00+00', '2026-03-10 01:19:00+00', '95', '2');
CREATE TABLE tsb_stored.meter_peaks(ts TIMESTAMP WITH TIME ZONE, window_start TIMESTAMP WITH TIME ZONE, window_end TIMESTAMP WITH TIME ZONE, n BIGINT, peak BIGINT, _seq BIGINT);
INSERT INTO tsb_stored."meter_peaks" VALUES
('2026-03-10 00:00:00+00', '2026-03-09 23:30:00+00', '2026-03-10 00:00:00+00', '2', '45', '1'),
('2026-03-10 00:30:00+00', '2026-03-10 00:00:00+00', '2026-03-10 00:30:00+00', '1', '5', '2'),
('2026-03-10 01:00:00+00', '2026-03-10 00:30:00+00', '2026-03-10 01:00:00+00', '2', '46', '3');
CREATE TABLE tsb_stored.meter_rows(ts TIMESTAMP WITH TIME ZONE, kw BIGINT, _seq BIGINT);
INSERT INTO tsb_stored."meter_rows" VALUES
('2026-03-09 23:35:00+00', '45', '1'),
('2026-03-09 23:55:00+00', '25', '1'),
('2026-03-10 00:15:00+00', '5', '1'),
('2026-03-10 00:35:00+00', '46', '2'),
('2026-03-10 00:55:00+00', '26', '2'),
('2026-03-10 01:15:00+00', '6', '2');
CREATE TABLE tsb_stored.monitoring_points(baseline VARCHAR, business_time TIMESTAMP WITH TIME ZONE, task VARCHAR, predicted_runtime_s DOUBLE, warn_at TIMESTAMP WITH TIME ZONE, commit_at TIMESTAMP WITH TIME ZONE, latest_start_warn TIMESTAMP WITH TIME ZONE, latest_start_commit TIMESTAMP WITH TIME ZONE, task_business_time TIMESTAMP WITH TIME ZONE, _seq BIGINT);
INSERT INTO tsb_stored."monitoring_points" VALUES
('hourly', '2026-03-10 00:00:00+00', 'load', NULL, '2026-03-10 00:30:00+00', '2026-03-10 00:30:00+00', '2026-03-10 00:30:00+00', '2026-03-10 00:30:00+00', '2026-03-10 00:00:00+00', '1'),
('daily', '2026-03-10 00:00:00+00', 'archive', NULL, '2026-03-10 09:05:00+00', '2026-03-10 09:05:00+00', '2026-03-10 09:05:00+00', '2026-03-10 09:05:00+00', '2026-03-10 00:00:00+00', '3'),
('hourly', '2026-03-10 01:00:00+00', 'load', '1200.0', '2026-03-10 01:30:00+00', '2026-03-10 01:30:00+00', '2026-03-10 01:10:00+00', '2026-03-10 01:10:00+00', '2026-03-10 01:00:00+00', '4'),
('hourly', '2026-03-10 02:00:00+00', 'load', '1200.0', '2026-03-10 02:30:00+00', '2026-03-10 02:30:00+00', '2026-03-10 02:10:00+00', '2026-03-10 02:10:00+00', '2026-03-10 02:00:00+00', '4'),
('hourly', '2026-03-10 03:00:00+00', 'load', '1200.0', '2026-03-10 03:30:00+00', '2026-03-10 03:30:00+00', '2026-03-10 03:10:00+00', '2026-03-10 03:10:00+00', '2026-03-10 03:00:00+00', '4'),
('hourly', '2026-03-10 04:00:00+00', 'load', '1200.0', '2026-03-10 04:30:00+00', '2026-03-10 04:30:00+00', '2026-03-10 04:10:00+00', '2026-03-10 04:10:00+00', '2026-03-10 04:00:00+00', '4'),
('hourly', '2026-03-10 05:00:00+00', 'load', '1200.0', '2026-03-10 05:30:00+00', '2026-03-10 05:30:00+00', '2026-03-10 05:10:00+00', '2026-03-10 05:10:00+00', '2026-03-10 05:00:00+00', '4'),
('hourly', '2026-03-10 06:00:00+00', 'load', '1200.0', '2026-03-10 06:30:00+00', '2026-03-10 06:30:00+00', '2026-03-10 06:10:00+00', '2026-03-10 06:10:00+00', '2026-03-10 06:00:00+00', '4'),
('hourly', '2026-03-10 07:00:00+00', 'load', '1200.0', '2026-03-10 07:30:00+00', '2026-03-10 07:30:00+00', '2026-03-10 07:10:00+00', '2026-03-10 07:10:00+00', '2026-03-10 07:00:00+00', '4'),
('hourly', '2026-03-10 08:00:00+00', 'load', '1200.0', '2026-03-10 08:30:00+00', '2026-03-10 08:30:00+00', '2026-03-10 08:10:00+00', '2026-03-10 08:10:00+00', '2026-03-10 08:00:00+00', '4'),
('hourly', '2026-03-10 09:00:00+00', 'load', '1200.0', '2026-03-10 09:30:00+00', '2026-03-10 09:30:00+00', '2026-03-10 09:10:00+00', '2026-03-10 09:10:00+00', '2026-03-10 09:00:00+00', '4'),
('hourly', '2026-03-10 10:00:00+00', 'load', '1200.0', '2026-03-10 10:30:00+00', '2026-03-10 10:30:00+00', '2026-03-10 10:10:00+00', '2026-03-10 10:10:00+00', '2026-03-10 10:00:00+00', '4'),
('hourly', '2026-03-10 11:00:00+00', 'load', '1200.0', '2026-03-10 11:30:00+00', '2026-03-10 11:30:00+00', '2026-03-10 11:10:00+00', '2026-03-10 11:10:00+00', '2026-03-10 11:00:00+00', '4'),
('hourly', '2026-03-10 12:00:00+00', 'load', '1200.0', '2026-03-10 12:30:00+00', '2026-03-10 12:30:00+00', '2026-03-10 12:10:00+00', '2026-03-10 12:10:00+00', '2026-03-10 12:00:00+00', '4'),
('hourly', '2026-03-10 13:00:00+00', 'load', '1200.0', '2026-03-10 13:30:00+00', '2026-03-10 13:30:00+00', '2026-03-10 13:10:00+00', '2026-03-10 13:10:00+00', '2026-03-10 13:00:00+00', '4'),
('hourly', '2026-03-10 14:00:00+00', 'load', '1200.0', '2026-03-10 14:30:00+00', '2026-03-10 14:30:00+00', '2026-03-10 14:10:00+00', '2026-03-10 14:10:00+00', '2026-03-10 14:00:00+00', '4'),
('hourly', '2026-03-10 15:00:00+00', 'load', '1200.0', '2026-03-10 15:30:00+00', '2026-03-10 15:30:00+00', '2026-03-10 15:10:00+00', '2026-03-10 15:10:00+00', '2026-03-10 15:00:00+00', '4'),
('hourly', '2026-03-10 16:00:00+00', 'load', '1200.0', '2026-03-10 16:30:00+00', '2026-03-10 16:30:00+00', '2026-03-10 16:10:00+00', '2026-03-10 16:10:00+00', '2026-03-10 16:00:00+00', '4'),
('hourly', '2026-03-10 17:00:00+00', 'load', '1200.0', '2026-03-10 17:30:00+00', '2026-03-10 17:30:00+00', '2026-03-10 17:10:00+00', '2026-03-10 17:10:00+00', '2026-03-10 17:00:00+00', '4'),
('hourly', '2026-03-10 18:00:00+00', 'load', '1200.0', '2026-03-10 18:30:00+00', '2026-03-10 18:30:00+00', '2026-03-10 18:10:00+00', '2026-03-10 18:10:00+00', '2026-03-10 18:00:00+00', '4'),
('hourly', '2026-03-10 19:00:00+00', 'load', '1200.0', '2026-03-10 19:30:00+00', '2026-03-10 19:30:00+00', '2026-03-10 19:10:00+00', '2026-03-10 19:10:00+00', '2026-03-10 19:00:00+00', '4'),
('hourly', '2026-03-10 20:00:00+00', 'load', '1200.0', '2026-03-10 20:30:00+00', '2026-03-10 20:30:00+00', '2026-03-10 20:10:00+00', '2026-03-10 20:10:00+00', '2026-03-10 20:00:00+00', '4'),
('hourly', '2026-03-10 21:00:00+00', 'load', '1200.0', '2026-03-10 21:30:00+00', '2026-03-10 21:30:00+00', '2026-03-10 21:10:00+00', '2026-03-10 21:10:00+00', '2026-03-10 21:00:00+00', '4'),
('hourly', '2026-03-10 22:00:00+00', 'load', '1200.0', '2026-03-10 22:30:00+00', '2026-03-10 22:30:00+00', '2026-03-10 22:10:00+00', '2026-03-10 22:10:00+00', '2026-03-10 22:00:00+00', '4'),
('hourly', '2026-03-10 23:00:00+00', 'load', '1200.0', '2026-03-10 23:30:00+00', '2026-03-10 23:30:00+00', '2026-03-10 23:10:00+00', '2026-03-10 23:10:00+00', '2026-03-10 23:00:00+00', '4');
CREATE TABLE tsb_stored.pipe_meters_peaks_in_2c81497f(ts TIMESTAMP WITH TIME ZONE, kw BIGINT, _seq BIGINT);
INSERT INTO tsb_stored."pipe_meters_peaks_in_2c81497f" VALUES
('2026-03-09 23:35:00+00', '45', '1'),
('2026-03-09 23:55:00+00', '25', '1'),
('2026-03-10 00:15:00+00', '5', '1'),
('2026-03-10 00:35:00+00', '46', '2'),
('2026-03-10 00:55:00+00', '26', '2'),
('2026-03-10 01:15:00+00', '6', '2');
CREATE TABLE tsb_stored.pipeline_status(ts TIMESTAMP WITH TIME ZONE, pipeline VARCHAR, process VARCHAR, state VARCHAR, rows_read BIGINT, rows_per_s DOUBLE, lag BIGINT, dead_letters BIGINT, "error" VARCHAR, _seq BIGINT);
INSERT INTO tsb_stored."pipeline_status" VALUES
('2026-03-10 00:00:00+00', 'meters', 'host:4008', 'running', '0', '0.0', NULL, '0', NULL, '1'),
('2026-03-10 01:20:01+00', 'meters', 'host:4008', 'stopped', '8', '2.2', '0', '2', NULL, '2');
CREATE TABLE tsb_stored.readings(ts TIMESTAMP WITH TIME ZONE, host VARCHAR, "value" BIGINT, _seq BIGINT);
INSERT INTO tsb_stored."readings" VALUES
('2026-03-09 23:30:00+00', 'a', '11', '1'),
('2026-03-09 23:26:00+00', 'a', '92', '1'),
('2026-03-10 00:14:00+00', 'a', '51', '1'),
('2026-03-09 23:46:00+00', 'a', '90', '1'),
('2026-03-09 23:14:00+00', 'a', '85', '1'),
('2026-03-09 23:17:00+00', 'a', '80', '1'),
('2026-03-09 23:28:00+00', 'a', '0', '1'),
('2026-03-09 23:41:00+00', 'a', '78', '1'),
('2026-03-09 23:18:00+00', 'a', '63', '1'),
('2026-03-09 23:34:00+00', 'a', '42', '1'),
('2026-03-09 23:05:00+00', 'a', '31', '1'),
('2026-03-09 23:52:00+00', 'a', '93', '1'),
('2026-03-09 23:15:00+00', 'a', '41', '1'),
('2026-03-10 00:02:00+00', 'a', '90', '1'),
('2026-03-09 23:43:00+00', 'a', '8', '1'),
('2026-03-09 23:04:00+00', 'a', '24', '1'),
('2026-03-10 00:07:00+00', 'a', '72', '1'),
('2026-03-09 23:47:00+00', 'a', '28', '1'),
('2026-03-09 23:11:00+00', 'a', '30', '1'),
('2026-03-10 00:01:00+00', 'a', '18', '1'),
('2026-03-09 23:40:00+00', 'a', '69', '1'),
('2026-03-09 23:07:00+00', 'a', '57', '1'),
('2026-03-10 00:10:00+00', 'a', '11', '1'),
('2026-03-09 23:37:00+00', 'a', '10', '1'),
('2026-03-09 23:19:00+00', 'a', '40', '1'),
('2026-03-09 23:12:00+00', 'a', '65', '1'),
('2026-03-09 23:57:00+00', 'a', '62', '1'),
('2026-03-09 23:02:00+00', 'a', '13', '1'),
('2026-03-09 23:59:00+00', 'a', '38', '1'),
('2026-03-09 23:09:00+00', 'a', '70', '1'),
('2026-03-09 23:39:00+00', 'a', '37', '1'),
('2026-03-10 00:06:00+00', 'a', '90', '1'),
('2026-03-09 23:44:00+00', 'a', '15', '1'),
('2026-03-09 23:49:00+00', 'a', '70', '1'),
('2026-03-09 23:51:00+00', 'a', '42', '1'),
('2026-03-09 22:54:00+00', 'a', '69', '1'),
('2026-03-10 00:03:00+00', 'a', '26', '1'),
('2026-03-10 00:16:00+00', 'a', '77', '1'),
('2026-03-09 23:23:00+00', 'a', '70', '1'),
('2026-03-10 00:19:00+00', 'a', '75', '1'),
('2026-03-09 23:43:00+00', 'b', '75', '2'),
('2026-03-09 23:23:00+00', 'b', '80', '2'),
('2026-03-10 00:08:00+00', 'b', '42', '2'),
('2026-03-09 23:03:00+00', 'b', '24', '2'),
('2026-03-09 23:30:00+00', 'b', '31', '2'),
('2026-03-09 23:39:00+00', 'b', '2', '2'),
('2026-03-09 23:06:00+00', 'b', '93', '2'),
('2026-03-09 23:49:00+00', 'b', '34', '2'),
('2026-03-09 23:42:00+00', 'b', '14', '2'),
('2026-03-09 23:56:00+00', 'b', '90', '2'),
('2026-03-09 23:55:00+00', 'b', '28', '2'),
('2026-03-09 23:00:00+00', 'b', '47', '2'),
('2026-03-10 00:15:00+00', 'b', '21', '2'),
('2026-03-09 23:46:00+00', 'b', '42', '2'),
('2026-03-09 23:19:00+00', 'b', '54', '2'),
('2026-03-10 00:11:00+00', 'b', '7', '2'),
('2026-03-09 22:53:00+00', 'b', '12', '2'),
('2026-03-10 00:03:00+00', 'b', '18', '2'),
('2026-03-10 00:00:00+00', 'b', '89', '2'),
('2026-03-09 22:54:00+00', 'b', '28', '2'),
('2026-03-10 00:09:00+00', 'b', '5', '2'),
('2026-03-09 23:29:00+00', 'b', '73', '2'),
('2026-03-09 23:44:00+00', 'b', '81', '2'),
('2026-03-09 22:58:00+00', 'b', '68', '2'),
('2026-03-09 23:52:00+00', 'b', '77', '2'),
('2026-03-09 23:26:00+00', 'b', '87', '2'),
('2026-03-09 22:59:00+00', 'b', '9', '2'),
('2026-03-10 00:02:00+00', 'b', '3', '2'),
('2026-03-09 23:51:00+00', 'b', '15', '2'),
('2026-03-09 23:48:00+00', 'b', '81', '2'),
('2026-03-09 23:37:00+00', 'b', '24', '2'),
('2026-03-09 23:38:00+00', 'b', '77', '2'),
('2026-03-09 23:35:00+00', 'b', '73', '2'),
('2026-03-09 23:12:00+00', 'b', '15', '2'),
('2026-03-09 23:57:00+00', 'b', '50', '2'),
('2026-03-10 00:14:00+00', 'b', '11', '2'),
('2026-03-09 23:59:00+00', 'b', '47', '2'),
('2026-03-09 23:40:00+00', 'b', '14', '2'),
('2026-03-10 00:12:00+00', 'b', '4', '2'),
('2026-03-09 23:20:00+00', 'b', '77', '2'),
('2026-03-10 01:01:59.999999+00', 'a', '86', '3'),
('2026-03-10 00:06:59.999999+00', 'a', '28', '3'),
('2026-03-10 01:10:59.999999+00', 'a', '97', '3'),
('2026-03-10 00:46:59.999999+00', 'a', '58', '3'),
('2026-03-10 01:03:59.999999+00', 'a', '37', '3'),
('2026-03-10 00:15:59.999999+00', 'a', '2', '3'),
('2026-03-10 00:21:59.999999+00', 'a', '53', '3'),
('2026-03-10 00:18:59.999999+00', 'a', '71', '3'),
('2026-03-10 00:30:59.999999+00', 'a', '82', '3'),
('2026-03-10 00:52:59.999999+00', 'a', '12', '3'),
('2026-03-10 01:06:59.999999+00', 'a', '23', '3'),
('2026-03-10 00:16:59.999999+00', 'a', '80', '3'),
('2026-03-10 01:15:59.999999+00', 'a', '92', '3'),
('2026-03-10 00:29:59.999999+00', 'a', '37', '3'),
('2026-03-10 00:23:59.999999+00', 'a', '15', '3'),
('2026-03-10 01:18:59.999999+00', 'a', '95', '3'),
('2026-03-09 23:56:59.999999+00', 'a', '42', '3'),
('2026-03-10 00:44:59.999999+00', 'a', '92', '3'),
('2026-03-10 00:49:59.999999+00', 'a', '91', '3'),
('2026-03-10 01:05:59.999999+00', 'a', '64', '3'),
('2026-03-10 00:38:59.999999+00', 'a', '54', '3'),
('2026-03-10 00:02:59.999999+00', 'a', '64', '3'),
('2026-03-10 01:16:59.999999+00', 'a', '85', '3'),
('2026-03-10 00:11:59.999999+00', 'a', '24', '3'),
('2026-03-10 01:17:59.999999+00', 'a', '38', '3'),
('2026-03-09 23:58:59.999999+00', 'a', '36', '3'),
('2026-03-10 00:35:59.999999+00', 'a', '75', '3'),
('2026-03-10 00:09:59.999999+00', 'a', '63', '3'),
('2026-03-10 00:51:59.999999+00', 'a', '64', '3'),
('2026-03-10 00:32:59.999999+00', 'a', '50', '3'),
('2026-03-10 00:14:59.999999+00', 'a', '75', '3'),
('2026-03-10 00:45:59.999999+00', 'a', '4', '3'),
('2026-03-10 01:04:59.999999+00', 'a', '61', '3'),
('2026-03-09 23:55:59.999999+00', 'a', '31', '3'),
('2026-03-10 00:50:59.999999+00', 'a', '95', '3'),
('2026-03-10 00:47:59.999999+00', 'a', '51', '3'),
('2026-03-10 00:43:59.999999+00', 'a', '53', '3'),
('2026-03-10 00:22:59.999999+00', 'a', '85', '3'),
('2026-03-10 00:56:59.999999+00', 'a', '22', '3'),
('2026-03-10 00:27:59.999999+00', 'a', '46', '3'),
('2026-03-10 00:08:59.999999+00', 'b', '65', '4'),
('2026-03-09 23:52:59.999999+00', 'b', '16', '4'),
('2026-03-10 00:31:59.999999+00', 'b', '66', '4'),
('2026-03-10 01:07:59.999999+00', 'b', '99', '4'),
('2026-03-10 00:22:59.999999+00', 'b', '71', '4'),
('2026-03-10 00:13:59.999999+00', 'b', '26', '4'),
('2026-03-10 01:05:59.999999+00', 'b', '54', '4'),
('2026-03-10 00:58:59.999999+00', 'b', '7', '4'),
('2026-03-10 00:12:59.999999+00', 'b', '61', '4'),
('2026-03-10 00:28:59.999999+00', 'b', '46', '4'),
('2026-03-09 23:51:59.999999+00', 'b', '72', '4'),
('2026-03-10 00:16:59.999999+00', 'b', '70', '4'),
('2026-03-10 01:15:59.999999+00', 'b', '25', '4'),
('2026-03-10 00:18:59.999999+00', 'b', '64', '4'),
('2026-03-10 01:13:59.999999+00', 'b', '52', '4'),
('2026-03-10 00:39:59.999999+00', 'b', '62', '4'),
('2026-03-09 23:59:59.999999+00', 'b', '45', '4'),
('2026-03-10 00:57:59.999999+00', 'b', '53', '4'),
('2026-03-10 00:07:59.999999+00', 'b', '44', '4'),
('2026-03-10 00:14:59.999999+00', 'b', '0', '4'),
('2026-03-10 00:49:59.999999+00', 'b', '68', '4'),
('2026-03-10 01:17:59.999999+00', 'b', '69', '4'),
('2026-03-10 00:53:59.999999+00', 'b', '79', '4'),
('2026-03-10 00:10:59.999999+00', 'b', '78', '4'),
('2026-03-10 00:27:59.999999+00', 'b', '42', '4'),
('2026-03-10 00:34:59.999999+00', 'b', '58', '4'),
('2026-03-10 00:03:59.999999+00', 'b', '76', '4'),
('2026-03-10 00:24:59.999999+00', 'b', '3', '4'),
('2026-03-10 00:42:59.999999+00', 'b', '29', '4'),
('2026-03-10 00:56:59.999999+00', 'b', '81', '4'),
('2026-03-09 23:55:59.999999+00', 'b', '22', '4'),
('2026-03-10 01:01:59.999999+00', 'b', '70', '4'),
('2026-03-10 00:36:59.999999+00', 'b', '74', '4'),
('2026-03-10 00:43:59.999999+00', 'b', '23', '4'),
('2026-03-10 00:40:59.999999+00', 'b', '11', '4'),
('2026-03-10 00:32:59.999999+00', 'b', '70', '4'),
('2026-03-10 01:18:59.999999+00', 'b', '32', '4'),
('2026-03-10 00:54:59.999999+00', 'b', '4', '4'),
('2026-03-10 00:06:59.999999+00', 'b', '86', '4'),
('2026-03-10 00:00:59.999999+00', 'b', '9', '4');
CREATE TABLE tsb_stored.reports(ts TIMESTAMP WITH TIME ZONE, report VARCHAR, period_start TIMESTAMP WITH TIME ZONE, period_end TIMESTAMP WITH TIME ZONE, as_of TIMESTAMP WITH TIME ZONE, deadlines BIGINT, on_time BIGINT, misses BIGINT, near_misses BIGINT, files VARCHAR, _seq BIGINT);
INSERT INTO tsb_stored."reports" VALUES
('2026-03-10 00:00:00+00', 'shift', '2026-03-09 22:00:00+00', '2026-03-10 00:00:00+00', '2026-03-10 00:00:00+00', '0', '0', '0', '0', '["$FOLDER/reports/shift/2026-03-09T2200.md"]', '1');
CREATE TABLE tsb_stored.silences(ts TIMESTAMP WITH TIME ZONE, id VARCHAR, change VARCHAR, "source" VARCHAR, kind VARCHAR, task VARCHAR, channel VARCHAR, starts_at TIMESTAMP WITH TIME ZONE, ends_at TIMESTAMP WITH TIME ZONE, who VARCHAR, why VARCHAR, _seq BIGINT);
INSERT INTO tsb_stored."silences" VALUES
('2026-03-10 01:20:01+00', '219eb71d', 'created', 'another', NULL, NULL, NULL, '2026-03-10 01:20:01+00', '2026-03-11 01:20:01+00', 'operator', NULL, '1');
CREATE TABLE tsb_stored.stream_schemas(ts TIMESTAMP WITH TIME ZONE, pipeline VARCHAR, node VARCHAR, revision BIGINT, "columns" VARCHAR, change VARCHAR, _seq BIGINT);
INSERT INTO tsb_stored."stream_schemas" VALUES
('2026-03-10 00:00:00+00', 'meters', 'log', '1', '{"ts": "timestamp", "kw": "bigint"}', 'created', '1'),
('2026-03-10 00:00:00+00', 'meters', 'peaks', '1', '{"ts": "timestamp", "window_start": "timestamp", "window_end": "timestamp", "n": "bigint", "peak": "bigint"}', 'created', '1');
CREATE TABLE tsb_stored.task_averages(ts TIMESTAMP WITH TIME ZONE, window_start TIMESTAMP WITH TIME ZONE, window_end TIMESTAMP WITH TIME ZONE, task VARCHAR, business_time TIMESTAMP WITH TIME ZONE, avg_runtime_s DOUBLE, avg_finish_s DOUBLE, recorded_at TIMESTAMP WITH TIME ZONE, _seq BIGINT);
INSERT INTO tsb_stored."task_averages" VALUES
('2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', 'inbox', '2026-03-10 00:00:00+00', '0.0', '1200.0', NULL, '1'),
('2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', 'export', '2026-03-10 00:00:00+00', '1200.0', '1200.0', '2026-03-10 00:20:00+00', '1'),
('2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', 'load', '2026-03-10 00:00:00+00', '1200.0', '1200.0', '2026-03-10 00:20:00+00', '1'),
('2026-03-10 01:20:00+00', '2026-03-10 01:20:00+00', '2026-03-10 01:20:00+00', 'inbox', '2026-03-10 01:00:00+00', '0.0', '1200.0', NULL, '2'),
('2026-03-10 01:15:00+00', '2026-03-10 01:15:00+00', '2026-03-10 01:15:00+00', 'extract', '2026-03-10 00:00:00+00', '3300.0', '4500.0', '2026-03-10 01:20:00+00', '3'),
('2026-03-10 01:20:00+00', '2026-03-10 01:20:00+00', '2026-03-10 01:20:00+00', 'export', '2026-03-10 01:00:00+00', '1200.0', '1200.0', '2026-03-10 01:20:00+00', '3'),
('2026-03-10 01:15:00+00', '2026-03-10 01:15:00+00', '2026-03-10 01:15:00+00', 'publish', '2026-03-10 00:00:00+00', '3300.0', '4500.0', '2026-03-10 01:20:00+00', '3');
CREATE TABLE tsb_stored.task_priority(ts TIMESTAMP WITH TIME ZONE, task VARCHAR, priority BIGINT, slack_s DOUBLE, baseline VARCHAR, weight BIGINT, _seq BIGINT);
INSERT INTO tsb_stored."task_priority" VALUES
('2026-03-10 01:20:00+00', 'archive', '1', '28140.0', 'daily', '1516000', '4'),
('2026-03-10 01:20:00+00', 'load', '1', '0.0', 'hourly', '1750020', '4');
CREATE TABLE tsb_stored.task_runs(task VARCHAR, business_time TIMESTAMP WITH TIME ZONE, attempt BIGINT, status VARCHAR, started_at TIMESTAMP WITH TIME ZONE, ended_at TIMESTAMP WITH TIME ZONE, kind VARCHAR, run_id VARCHAR, shard VARCHAR, queued_at TIMESTAMP WITH TIME ZONE, max_attempts BIGINT, recorded_at TIMESTAMP WITH TIME ZONE, business_date DATE, _seq BIGINT);
INSERT INTO tsb_stored."task_runs" VALUES
('load', '2026-03-10 00:00:00+00', '1', 'success', '2026-03-10 00:00:00+00', '2026-03-10 00:20:00+00', 'scheduled', 'scheduled', NULL, NULL, NULL, '2026-03-10 00:20:00+00', NULL, '1'),
('inbox', '2026-03-10 00:00:00+00', '1', 'success', '2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', 'scheduled', '2026031000.csv', NULL, NULL, NULL, NULL, NULL, '2'),
('export', '2026-03-10 00:00:00+00', '1', 'success', '2026-03-10 00:00:00+00', '2026-03-10 00:20:00+00', 'scheduled', '0', NULL, NULL, NULL, '2026-03-10 00:20:00+00', NULL, '3'),
('load', '2026-03-10 01:00:00+00', '1', 'failed', '2026-03-10 01:00:00+00', '2026-03-10 01:20:00+00', 'scheduled', 'scheduled', NULL, NULL, NULL, '2026-03-10 01:20:00+00', NULL, '5'),
('inbox', '2026-03-10 01:00:00+00', '1', 'success', '2026-03-10 01:20:00+00', '2026-03-10 01:20:00+00', 'scheduled', '2026031001.csv', NULL, NULL, NULL, NULL, NULL, '6'),
('export', '2026-03-10 01:00:00+00', '1', 'success', '2026-03-10 01:00:00+00', '2026-03-10 01:20:00+00', 'scheduled', '1', NULL, NULL, NULL, '2026-03-10 01:20:00+00', NULL, '7'),
('extract', '2026-03-10 00:00:00+00', '1', 'success', '2026-03-10 00:20:00+00', '2026-03-10 01:15:00+00', 'scheduled', '00000000-0000-0000-0000-000000000001', NULL, NULL, NULL, '2026-03-10 01:20:00+00', '2026-03-10', '8'),
('publish', '2026-03-10 00:00:00+00', '1', 'success', '2026-03-10 00:20:00+00', '2026-03-10 01:15:00+00', 'scheduled', '00000000-0000-0000-0000-000000000002', NULL, NULL, NULL, '2026-03-10 01:20:00+00', '2026-03-10', '8'),
('extract', '2026-03-10 00:00:00+00', '1', 'running', '2026-03-10 01:20:00+00', NULL, 'scheduled', '00000000-0000-0000-0000-000000000003', NULL, NULL, NULL, '2026-03-10 01:20:00+00', '2026-03-10', '8'),
('publish', '2026-03-10 00:00:00+00', '1', 'running', '2026-03-10 01:20:00+00', NULL, 'scheduled', '00000000-0000-0000-0000-000000000004', NULL, NULL, NULL, '2026-03-10 01:20:00+00', '2026-03-10', '8');
CREATE TABLE tsb_stored.task_stats(ts TIMESTAMP WITH TIME ZONE, window_start TIMESTAMP WITH TIME ZONE, window_end TIMESTAMP WITH TIME ZONE, task VARCHAR, business_time TIMESTAMP WITH TIME ZONE, attempt BIGINT, runtime_s DOUBLE, avg_runtime_s DOUBLE, slowdown_ratio DOUBLE, run_id VARCHAR, kind VARCHAR, recorded_at TIMESTAMP WITH TIME ZONE, _seq BIGINT);
INSERT INTO tsb_stored."task_stats" VALUES
('2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', 'inbox', '2026-03-10 00:00:00+00', '1', '0.0', NULL, NULL, '2026031000.csv', 'scheduled', NULL, '1'),
('2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', 'export', '2026-03-10 00:00:00+00', '1', '1200.0', NULL, NULL, '0', 'scheduled', '2026-03-10 00:20:00+00', '1'),
('2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', '2026-03-10 00:20:00+00', 'load', '2026-03-10 00:00:00+00', '1', '1200.0', NULL, NULL, 'scheduled', 'scheduled', '2026-03-10 00:20:00+00', '1'),
('2026-03-10 01:20:00+00', '2026-03-10 01:20:00+00', '2026-03-10 01:20:00+00', 'inbox', '2026-03-10 01:00:00+00', '1', '0.0', '0.0', NULL, '2026031001.csv', 'scheduled', NULL, '2'),
('2026-03-10 01:15:00+00', '2026-03-10 01:15:00+00', '2026-03-10 01:15:00+00', 'extract', '2026-03-10 00:00:00+00', '1', '3300.0', NULL, NULL, '00000000-0000-0000-0000-000000000001', 'scheduled', '2026-03-10 01:20:00+00', '3'),
('2026-03-10 01:20:00+00', '2026-03-10 01:20:00+00', '2026-03-10 01:20:00+00', 'export', '2026-03-10 01:00:00+00', '1', '1200.0', '1200.0', '1.0', '1', 'scheduled', '2026-03-10 01:20:00+00', '3'),
('2026-03-10 01:15:00+00', '2026-03-10 01:15:00+00', '2026-03-10 01:15:00+00', 'publish', '2026-03-10 00:00:00+00', '1', '3300.0', NULL, NULL, '00000000-0000-0000-0000-000000000002', 'scheduled', '2026-03-10 01:20:00+00', '3');
CREATE TABLE tsb_stored.threes(ts TIMESTAMP WITH TIME ZONE, window_start TIMESTAMP WITH TIME ZONE, window_end TIMESTAMP WITH TIME ZONE, host VARCHAR, most BIGINT, _seq BIGINT);
INSERT INTO tsb_stored."threes" VALUES
('2026-03-09 23:56:59.999999+00', '2026-03-09 23:56:59.999999+00', '2026-03-10 00:38:59.999999+00', 'a', '90', '2'),
('2026-03-09 22:53:00+00', '2026-03-09 22:53:00+00', '2026-03-09 23:55:00+00', 'b', '93', '2'),
('2026-03-09 23:55:59.999999+00', '2026-03-09 23:55:59.999999+00', '2026-03-10 00:31:59.999999+00', 'b', '90', '2'),
('2026-03-09 22:54:00+00', '2026-03-09 22:54:00+00', '2026-03-09 23:55:59.999999+00', 'a', '93', '2');
CREATE TABLE tsb_stored.totals(ts TIMESTAMP WITH TIME ZONE, window_start TIMESTAMP WITH TIME ZONE, window_end TIMESTAMP WITH TIME ZONE, host VARCHAR, n BIGINT, total HUGEINT, _seq BIGINT);
INSERT INTO tsb_stored."totals" VALUES
('2026-03-09 23:40:00+00', '2026-03-09 22:40:00+00', '2026-03-09 23:40:00+00', 'b', '18', '874', '1'),
('2026-03-09 23:20:00+00', '2026-03-09 22:20:00+00', '2026-03-09 23:20:00+00', 'b', '9', '350', '1'),
('2026-03-09 23:00:00+00', '2026-03-09 22:00:00+00', '2026-03-09 23:00:00+00', 'a', '1', '69', '1'),
('2026-03-09 23:40:00+00', '2026-03-09 22:40:00+00', '2026-03-09 23:40:00+00', 'a', '20', '930', '1'),
('2026-03-09 23:20:00+00', '2026-03-09 22:20:00+00', '2026-03-09 23:20:00+00', 'a', '13', '668', '1'),
('2026-03-09 23:00:00+00', '2026-03-09 22:00:00+00', '2026-03-09 23:00:00+00', 'b', '4', '117', '1'),
('2026-03-10 01:00:00+00', '2026-03-10 00:00:00+00', '2026-03-10 01:00:00+00', 'a', '36', '1956', '3'),
('2026-03-10 00:40:00+00', '2026-03-09 23:40:00+00', '2026-03-10 00:40:00+00', 'a', '40', '2116', '3'),
('2026-03-10 01:00:00+00', '2026-03-10 00:00:00+00', '2026-03-10 01:00:00+00', 'b', '38', '1626', '3'),
('2026-03-10 00:20:00+00', '2026-03-09 23:20:00+00', '2026-03-10 00:20:00+00', 'a', '38', '1881', '3'),
('2026-03-10 00:00:00+00', '2026-03-09 23:00:00+00', '2026-03-10 00:00:00+00', 'a', '33', '1563', '3'),
('2026-03-10 00:00:00+00', '2026-03-09 23:00:00+00', '2026-03-10 00:00:00+00', 'b', '31', '1560', '3'),
('2026-03-10 01:20:00+00', '2026-03-10 00:20:00+00', '2026-03-10 01:20:00+00', 'b', '25', '1248', '3'),
('2026-03-10 01:20:00+00', '2026-03-10 00:20:00+00', '2026-03-10 01:20:00+00', 'a', '29', '1717', '3'),
('2026-03-10 00:40:00+00', '2026-03-09 23:40:00+00', '2026-03-10 00:40:00+00', 'b', '46', '2074', '3'),
('2026-03-10 00:20:00+00', '2026-03-09 23:20:00+00', '2026-03-10 00:20:00+00', 'b', '46', '2106', '3');
CREATE VIEW acknowledgements AS SELECT ts, event_id, who, why FROM tsb_stored.acknowledgements;
CREATE VIEW analysis_status AS SELECT ts, analysis, state, "error", "name", description, categories, "source", "trigger", output, revision FROM tsb_stored.analysis_status;
CREATE VIEW baseline_instances AS SELECT baseline, business_time, period_end, planned_at, warn_at, commit_at, closes_at FROM tsb_stored.baseline_instances;
CREATE VIEW baseline_status AS SELECT ts, baseline, business_time, status, estimated_finish, historical_finish, warn_at, commit_at, slack_s, blocking_task, finished_at, finish_p90, miss_probability FROM tsb_stored.baseline_status;
CREATE VIEW config_edits AS SELECT ts, kind, "name", revision, change, via, who, changes, settings FROM tsb_stored.config_edits;
CREATE VIEW config_history AS SELECT ts, kind, "name", revision, change, changed, settings FROM tsb_stored.config_history;
CREATE VIEW cutoff_arrivals AS SELECT ts, cutoff, due_at, place, verdict, task, business_time, run_id FROM tsb_stored.cutoff_arrivals;
CREATE VIEW cutoff_status AS SELECT ts, cutoff, due_at, status, expected, arrived, arrived_at, business_time, run_id FROM tsb_stored.cutoff_status;
CREATE VIEW datasets AS SELECT ts, task, namespace, dataset, field, "access", inputs, missing_since FROM tsb_stored.datasets;
CREATE VIEW dead_letters AS SELECT ts, pipeline, "source", origin, reason, message FROM tsb_stored.dead_letters;
CREATE VIEW deliveries AS SELECT ts, channel, "key", purpose, status, attempt, "error", retry_at, cause, events, duration_s FROM tsb_stored.deliveries;
CREATE VIEW dependencies AS SELECT task, upstream, "offset", ts FROM tsb_stored.dependencies;
CREATE VIEW edge_sources AS SELECT ts, "source", task, upstream, "offset" FROM tsb_stored.edge_sources;
CREATE VIEW events AS SELECT id, ts, "source", business_time, kind, task, severity, state, recovered_at, message, alert, recipients, ack, attributes FROM tsb_stored.events;
CREATE VIEW "extensions" AS SELECT ts, baseline, business_time, commit_at, who, why FROM tsb_stored."extensions";
CREATE VIEW heat AS SELECT ts, celsius FROM tsb_stored.heat;
CREATE VIEW hot AS SELECT ts, window_start, window_end, celsius FROM tsb_stored.hot;
CREATE VIEW meter_peaks AS SELECT ts, window_start, window_end, n, peak FROM tsb_stored.meter_peaks;
CREATE VIEW meter_rows AS SELECT ts, kw FROM tsb_stored.meter_rows;
CREATE VIEW monitoring_points AS SELECT baseline, business_time, task, predicted_runtime_s, warn_at, commit_at, latest_start_warn, latest_start_commit, task_business_time FROM tsb_stored.monitoring_points;
CREATE VIEW pipe_meters_peaks_in_2c81497f AS SELECT ts, kw FROM tsb_stored.pipe_meters_peaks_in_2c81497f;
CREATE VIEW pipeline_status AS SELECT ts, pipeline, process, state, rows_read, rows_per_s, lag, dead_letters, "error" FROM tsb_stored.pipeline_status;
CREATE VIEW readings AS SELECT ts, host, "value" FROM tsb_stored.readings;
CREATE VIEW reports AS SELECT ts, report, period_start, period_end, as_of, deadlines, on_time, misses, near_misses, files FROM tsb_stored.reports;
CREATE VIEW silences AS SELECT ts, id, change, "source", kind, task, channel, starts_at, ends_at, who, why FROM tsb_stored.silences;
CREATE VIEW stream_schemas AS SELECT ts, pipeline, node, revision, "columns", change FROM tsb_stored.stream_schemas;
CREATE VIEW task_averages AS SELECT ts, window_start, window_end, task, business_time, avg_runtime_s, avg_finish_s, recorded_at FROM tsb_stored.task_averages;
CREATE VIEW task_priority AS SELECT ts, task, priority, slack_s, baseline, weight FROM tsb_stored.task_priority;
CREATE VIEW task_runs AS SELECT task, business_time, attempt, status, started_at, ended_at, kind, run_id, shard, queued_at, max_attempts, recorded_at, business_date FROM tsb_stored.task_runs;
CREATE VIEW task_stats AS SELECT ts, window_start, window_end, task, business_time, attempt, runtime_s, avg_runtime_s, slowdown_ratio, run_id, kind, recorded_at FROM tsb_stored.task_stats;
CREATE VIEW threes AS SELECT ts, window_start, window_end, host, most FROM tsb_stored.threes;
CREATE VIEW totals AS SELECT ts, window_start, window_end, host, n, total FROM tsb_stored.totals;
CREATE VIEW analysis_current AS SELECT * FROM analysis_status QUALIFY (row_number() OVER (PARTITION BY analysis ORDER BY revision DESC) = 1);
CREATE VIEW baseline_current AS SELECT * FROM baseline_status QUALIFY (row_number() OVER (PARTITION BY baseline, business_time ORDER BY ts DESC) = 1);
CREATE VIEW cutoff_current AS SELECT * FROM cutoff_status QUALIFY (row_number() OVER (PARTITION BY cutoff, business_time, run_id ORDER BY ts DESC) = 1);

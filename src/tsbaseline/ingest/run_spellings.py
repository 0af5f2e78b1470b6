"""What schedulers and spreadsheets call the columns and words of `task_runs`."""

HEADERS = {
    "task": "task_id task_name task_key job job_name step step_name model model_name node node_id unique_id asset "
    "asset_key name",
    "business_time": "business_date logical_date execution_date biz_date data_date nominal_time scheduled_time "
    "schedule_time scheduled_for data_interval_start run_date partition_date ds date day",
    "attempt": "try_number try attempt_number attempt_no run_attempt",
    "status": "state task_status task_state run_status job_status result outcome",
    "started_at": "start_time start_date start started start_at start_ts start_datetime start_timestamp "
    "started_on run_started_at begin begin_time",
    "ended_at": "end_time end_date end ended end_at end_ts end_datetime end_timestamp finished_at finish_time "
    "finish finished completed_at completed_on completion_time completed stop_time stopped_at",
    "kind": "run_type run_kind",
    "run_id": "dag_run_id flow_run_id",
    "shard": "map_index shard_id shard_index",
    "queued_at": "queued_dttm queued_when queued_time queue_time queued enqueued_at submitted_at submit_time",
    "max_attempts": "",
    "recorded_at": "",
    "business_date": "",
}

# Spellings are compared in lower case, without spaces, hyphens and underscores.
STATUSES = {
    "queued": "pending scheduled waiting submitted created notstarted ready requested blocked",
    "running": "started start starting inprogress executing active processing deferred upforreschedule restarting",
    "success": "succeeded successful succeed ok done complete completed finished pass passed warn",
    "failed": "failure fail error errored runtimeerror crashed timeout timedout upforretry",
    "skipped": "skip excluded",
    # A task whose upstream failed never ran: it has not finished, and the failure is not its own.
    "cancelled": "canceled cancel aborted abort killed terminated stopped removed shutdown upstreamfailed "
    "upstreamcanceled",
    "cleared": "clear reset",
}

KINDS = {
    "scheduled": "schedule cron periodic automatic datasettriggered assettriggered",
    "manual": "manually adhoc ondemand onetime workflowdispatch",
    "backfill": "backfilled backfilljob",
}

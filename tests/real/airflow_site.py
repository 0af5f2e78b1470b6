"""A real Airflow 3 in a folder of its own, on loopback only."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from textwrap import dedent

HERE = Path(__file__).parent
PLUGIN = HERE.parents[1] / "src" / "tsbaseline" / "integrations" / "airflow" / "tsbaseline_priority.py"
USER, PASSWORD = "reader", "only-for-this-test"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def airflow_site(environment, home, monitor_url, token):
    """Yields the site's URL while it starts. Its lineage events go to `monitor_url`."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    for folder in ("dags", "plugins", "config"):
        (home / folder).mkdir(parents=True)
    shutil.copy(HERE / "airflow_dags.py", home / "dags")
    shutil.copy(PLUGIN, home / "plugins")
    # The policy exactly as the plug-in tells users to write it.
    policy = PLUGIN.read_text().split('"""')[1].partition("airflow_local_settings.py:")[2]
    (home / "config" / "airflow_local_settings.py").write_text(dedent(policy))
    (home / "passwords.json").write_text(json.dumps({USER: PASSWORD}))
    options = {
        "CORE__LOAD_EXAMPLES": "False",
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "CORE__PARALLELISM": "2",
        "CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
        "CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:viewer",
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
        "CORE__DAGBAG_IMPORT_TIMEOUT": "200",
        "API__HOST": "127.0.0.1",
        "API__PORT": str(port),
        "API__BASE_URL": url,
        "API__WORKERS": "1",
        # Small pages, so that a dozen task instances need several.
        "API__MAXIMUM_PAGE_LIMIT": "4",
        "DAG_PROCESSOR__PARSING_PROCESSES": "1",
        "DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "200",
        "SCHEDULER__ENABLE_HEALTH_CHECK": "False",
        "USAGE_DATA_COLLECTION__ENABLED": "False",
        "OPENLINEAGE__TRANSPORT": json.dumps(
            {"type": "http", "url": monitor_url, "auth": {"type": "api_key", "apiKey": token}}
        ),
        "OPENLINEAGE__EXECUTION_TIMEOUT": "60",
    }
    env = {
        "PATH": f"{environment}/bin:{os.defpath}",
        "HOME": str(home),
        "AIRFLOW_HOME": str(home),
        "SCARF_ANALYTICS": "false",
        "DO_NOT_TRACK": "1",
        "TSBASELINE_URL": monitor_url,
        "TSBASELINE_TOKEN": token,
        **{f"AIRFLOW__{name}": value for name, value in options.items()},
    }
    processes = []

    def start(command, *arguments):
        with (home / f"{command}.log").open("a") as log:
            line = [f"{environment}/bin/airflow", command, *arguments]
            processes.append(subprocess.Popen(line, env=env, stdout=log, stderr=log, start_new_session=True))
        return processes[-1]

    try:
        assert start("db", "migrate").wait(300) == 0, (home / "db.log").read_text()
        start("api-server")
        assert start("dag-processor", "--num-runs", "1").wait(300) == 0, (home / "dag-processor.log").read_text()
        # The log server would listen on every interface.
        start("scheduler", "--skip-serve-logs")
        yield url
    finally:
        for process in processes:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

// What a new pipeline can start from.

export const STARTERS = {
  empty: { title: "An empty canvas", body: "flow = []\n" },
  jmx: {
    title: "Poll JMX, store and alert",
    body: `flow = ["namenode -> heap -> store | too_full"]
nodes.namenode = { type = "jmx", url = "http://127.0.0.1:9870/jmx", every = "30s" }
nodes.heap = { type = "sql", sql = "SELECT * FROM input WHERE metric LIKE 'MemHeap%'" }
nodes.store = { type = "table", table = "hadoop_metrics" }
nodes.too_full = { type = "alert", when = "metric = 'MemHeapUsedM' AND value > 900", by = ["host"] }
`,
  },
  kafka: {
    title: "Store a Kafka topic",
    body: `flow = ["bus -> store"]
schema.metrics = { ts = "timestamp", host = "text", metric = "text", value = "double" }
nodes.bus = { type = "kafka_source", servers = "127.0.0.1:9092", topic = "metrics", schema = "metrics" }
nodes.store = { type = "table", table = "metrics" }
`,
  },
  runs: {
    title: "Count failed task runs by the hour",
    body: `flow = ["runs -> failed -> counts -> store"]
nodes.runs = { type = "table", table = "task_runs" }
nodes.failed = { type = "sql", sql = "SELECT ended_at AS ts, task FROM input WHERE status = 'failed'" }
nodes.counts = { type = "aggregate", trigger = { kind = "periodic", every = "1h" }, sql = "SELECT count(*) AS runs FROM input" }
nodes.store = { type = "table", table = "failed_by_hour" }
`,
  },
};

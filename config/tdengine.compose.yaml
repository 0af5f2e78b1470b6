# One TDengine node, reachable from this machine only. See docs/tdengine.md; this file has not been run.
services:
  tdengine:
    image: tdengine/tsdb:3.3.7.5
    restart: unless-stopped
    environment:
      TAOS_ROOT_PASSWORD: ${TSBASELINE_STORE__PASSWORD:?choose a password first}
      # The data records this name, and native clients are sent to it.
      TAOS_FQDN: localhost
      TAOS_FIRST_EP: localhost
      TAOS_TELEMETRY_REPORTING: "0"
      TAOS_CRASH_REPORTING: "0"
      TAOS_DISABLE_KEEPER: "1"
      TAOS_DISABLE_EXPLORER: "1"
    ports:
      - "127.0.0.1:6041:6041"  # taosws://
      - "127.0.0.1:6030:6030"  # taos://
    volumes:
      - data:/var/lib/taos

volumes:
  data:

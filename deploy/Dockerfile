# From the top of a checkout: docker build -f deploy/Dockerfile -t tsbaseline .
FROM python:3.12-slim AS build
# For a TDengine store over WebSocket: --build-arg EXTRAS=[tdengine]
ARG EXTRAS=""
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY config config
COPY sql sql
COPY src src
RUN python -m venv /opt/tsbaseline && /opt/tsbaseline/bin/pip install --no-cache-dir ".${EXTRAS}"

FROM python:3.12-slim
COPY --from=build /opt/tsbaseline /opt/tsbaseline
RUN useradd --uid 10001 --no-create-home tsbaseline && install -d -o tsbaseline -m 700 /data
ENV PATH=/opt/tsbaseline/bin:$PATH TSBASELINE_SERVER__HOST=0.0.0.0 TSBASELINE_SERVER__PORT=8470
USER 10001
# The configuration, the store and the token.
WORKDIR /data
VOLUME /data
EXPOSE 8470
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import os, urllib.request as web; web.build_opener(web.ProxyHandler({})).open(f\"http://127.0.0.1:{os.environ['TSBASELINE_SERVER__PORT']}/healthz\", timeout=10)"]
ENTRYPOINT ["tsbaseline"]
CMD ["serve"]

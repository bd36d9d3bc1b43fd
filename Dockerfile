FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/fanwatch \
    && /opt/fanwatch/bin/pip install --no-cache-dir --constraint /source/requirements.lock /source

FROM python:3.13-slim
COPY --from=build /opt/fanwatch /opt/fanwatch
RUN useradd --uid 10001 --create-home fanwatch && install -d -o fanwatch -m 700 /data
USER 10001
WORKDIR /data
VOLUME /data

# On 0.0.0.0 the server starts only with FANWATCH_INGEST_TOKEN and FANWATCH_VIEWER_TOKEN.
ENV PATH=/opt/fanwatch/bin:$PATH FANWATCH_DB=/data/fanwatch.duckdb FANWATCH_HOST=0.0.0.0
EXPOSE 4318 4317
HEALTHCHECK CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 4318); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["fanwatch"]
CMD ["serve"]

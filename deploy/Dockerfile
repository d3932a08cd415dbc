# From the root of the clone: docker build -f deploy/Dockerfile -t rumorwatch:local .
FROM python:3.14-slim-bookworm AS base
# LightGBM's wheel links to the system's OpenMP library.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 tini \
    && rm -rf /var/lib/apt/lists/*
# Numba's cache is keyed by CPU, and the image runs on others than the one that built it.
ENV PATH=/opt/rumorwatch/bin:$PATH NUMBA_CPU_NAME=generic

FROM base AS build
# wordllama has no wheel for this Python, so uv builds it.
RUN apt-get update && apt-get install -y --no-install-recommends g++
WORKDIR /build
ENV UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 VIRTUAL_ENV=/opt/rumorwatch
COPY constraints.txt pyproject.toml README.md ./
# Only tuning needs Optuna, and only plots need Matplotlib.
RUN pip install --no-cache-dir -c constraints.txt uv \
    && printf '%s\n' optuna matplotlib > excluded.txt \
    && uv venv --python 3.14 /opt/rumorwatch \
    && uv pip install -c constraints.txt -r pyproject.toml --excludes excluded.txt
COPY src src
COPY deploy/precompile.py ./
RUN uv pip install --no-deps . \
    && NUMBA_CACHE_DIR=/opt/rumorwatch/compiled python precompile.py

FROM base
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp rumorwatch \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/rumorwatch
COPY --from=build /opt/rumorwatch /opt/rumorwatch
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/compiled RUMORWATCH_HOST=0.0.0.0 RUMORWATCH_LOG_FORMAT=json
# A new volume takes this folder's owner, and stays writable under --read-only.
ENV RUMORWATCH_STATE=/var/lib/rumorwatch
VOLUME /var/lib/rumorwatch
USER 10001:10001
WORKDIR /tmp
EXPOSE 6066
HEALTHCHECK --start-period=2m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 6066); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
# Numba will not read a cache that it cannot write to, hence the copy.
# As process 1, a worker that is still starting would ignore SIGTERM, hence tini.
ENTRYPOINT ["tini", "--", "sh", "-c", "cp -R /opt/rumorwatch/compiled/. \"$NUMBA_CACHE_DIR\" && exec rumorwatch \"$@\"", "rumorwatch"]
CMD ["worker"]

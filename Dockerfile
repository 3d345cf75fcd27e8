FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/ballotbank UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
# The dependencies get a layer of their own, which a change to the code leaves cached.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY README.md ./
COPY migrations migrations
COPY app app
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.13-slim
# The sandbox for code needs libseccomp. In a container it uses Landlock, so bubblewrap is left out.
RUN apt-get update && apt-get install --yes --no-install-recommends libseccomp2 && rm -r /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home ballotbank && install -d -o ballotbank /data
COPY --from=build /opt/ballotbank /opt/ballotbank
# Without BALLOTBANK_DATABASE_URL, the embedded Postgres keeps its files in /data: mount a volume there.
ENV PATH=/opt/ballotbank/bin:$PATH BALLOTBANK_HOME=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/ballotbank
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz', timeout=4)"]
ENTRYPOINT ["ballotbank"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]

# The core package and alerts, with no torch. From the repository's root:
#   docker build -f docker/Dockerfile -t airproof .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY training training
COPY src src
RUN python -m venv /opt/airproof && /opt/airproof/bin/pip install --no-cache-dir --constraint constraints.txt ".[alerts]"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --create-home airproof
COPY --from=build /opt/airproof /opt/airproof
ENV PATH=/opt/airproof/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /home/airproof
ENTRYPOINT ["airproof"]
CMD ["--help"]

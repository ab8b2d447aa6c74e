FROM python:3.15.1-slim-trixie AS build
# PyPI's torch for Linux brings gigabytes of CUDA, which nothing here uses.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
WORKDIR /src
COPY constraints.txt ./
RUN python -m venv /opt/procshift
RUN /opt/procshift/bin/pip install --no-cache-dir --no-deps -c constraints.txt --index-url "$TORCH_INDEX" torch
COPY pyproject.toml README.md ./
COPY models models
COPY service service
RUN /opt/procshift/bin/pip install --no-cache-dir --only-binary :all: -c constraints.txt ".[stack,tep]"

FROM python:3.15.1-slim-trixie
COPY --from=build /opt/procshift /opt/procshift
COPY docker/stack /opt/stack
# A new volume takes the owner of the directory that it is mounted on.
RUN useradd --uid 10001 --create-home procshift \
    && install -d -o procshift /data /bundles /secrets/write /secrets/read /secrets/redis /secrets/prometheus /secrets/grafana
USER 10001
WORKDIR /data
ENV PATH=/opt/procshift/bin:$PATH PYTHONUNBUFFERED=1 PROCSHIFT_HOST=0.0.0.0
EXPOSE 8000
CMD ["procshift", "--help"]

# From the repository's root:
#   docker build -f deploy/Dockerfile -t shoulder-node .
#   docker build -f deploy/Dockerfile -t shoulder-node:cuda --build-arg TORCH=cu130 .
FROM python:3.11-slim-bookworm AS build

# PyTorch's CUDA wheels hold the CUDA libraries, so both images have the same base.
ARG TORCH=cpu
RUN python -m venv /opt/shoulder-node
ENV PATH=/opt/shoulder-node/bin:$PATH
COPY constraints.txt /source/
# PyTorch's index may lack the pinned versions of torch's own dependencies. The next step installs those.
RUN grep '^torch' /source/constraints.txt > /source/torch.txt \
    && pip install --no-cache-dir --index-url "https://download.pytorch.org/whl/${TORCH}" -r /source/torch.txt
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim-bookworm

RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/shoulder-node shoulder-node \
    && install -d -o shoulder-node -g shoulder-node -m 700 /var/lib/shoulder-node
COPY --from=build /opt/shoulder-node /opt/shoulder-node
ENV PATH=/opt/shoulder-node/bin:$PATH
USER 10001:10001
WORKDIR /var/lib/shoulder-node
VOLUME /var/lib/shoulder-node
EXPOSE 11112
# Each check starts Python, which costs more than a minute of the idle node.
HEALTHCHECK --interval=2m --retries=2 --timeout=20s --start-period=2m CMD ["shoulder-node", "status", "--health"]
ENTRYPOINT ["shoulder-node"]
CMD ["serve"]

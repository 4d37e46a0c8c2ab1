# Debian's Orthanc and nginx, and OHIF's own build: the versions that the tests use.
# Debian withdraws a package's version when it issues a security fix, so none is pinned.
# hadolint global ignore=DL3008

FROM debian:bookworm-slim AS orthanc
RUN apt-get update \
    && apt-get install -y --no-install-recommends orthanc orthanc-dicomweb \
    && rm -rf /var/lib/apt/lists/* \
    && chown -R 10002:10002 /var/lib/orthanc
COPY --chmod=644 orthanc.json /opt/
ENV TCP_NODELAY=1
USER 10002:10002
CMD ["/usr/sbin/Orthanc", "/opt/orthanc.json"]

FROM node:22-bookworm-slim AS ohif
WORKDIR /ohif
RUN npm pack @ohif/app@3.13.2 && tar -xzf ohif-app-3.13.2.tgz

FROM debian:bookworm-slim AS viewer
RUN apt-get update \
    && apt-get install -y --no-install-recommends nginx \
    && rm -rf /var/lib/apt/lists/*
COPY --from=ohif /ohif/package/dist /srv/ohif
COPY --chmod=644 app-config.js /srv/ohif/
COPY --chmod=644 nginx.conf /opt/
USER 65534:65534
CMD ["/usr/sbin/nginx", "-e", "stderr", "-c", "/opt/nginx.conf"]

# From the top of the source tree: docker build -f deploy/container/Dockerfile -t gpu-topkd .
ARG CUDA=12.8.1

FROM nvidia/cuda:${CUDA}-devel-ubuntu24.04 AS build
COPY . /source
RUN /source/deploy/package

FROM nvidia/cuda:${CUDA}-base-ubuntu24.04
RUN --mount=from=build,source=/source/build-package,target=/packages \
    apt-get update \
    && apt-get install --yes --no-install-recommends /packages/gpu-topkd_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 /run/gpu-topkd \
    && install -d -m 1777 /data
USER 65532:65532

# Whichever user the container is run as can make its private folder in this.
VOLUME /data

# With --backend gpu, a container that is given no GPU fails at once.
ENTRYPOINT ["gpu-topkd", "--backend", "gpu", "--data-dir", "/data/collections"]

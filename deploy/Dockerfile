# From the repository's root: docker build -f deploy/Dockerfile -t shiponce .
ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG BASE_IMAGE=gcr.io/distroless/cc-debian12:nonroot

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked && mkdir /state

FROM ${BASE_IMAGE}
COPY --from=build /src/target/release/shiponce /usr/local/bin/shiponce
# A new volume that is mounted here takes this owner, so that pruning can write to it.
COPY --from=build --chown=65532:65532 /state /var/lib/shiponce
USER 65532:65532
ENV SHIPONCE_LOG_FORMAT=json
ENTRYPOINT ["/usr/local/bin/shiponce"]
CMD ["--help"]

# From the repository's root: docker build -f deploy/Dockerfile -t shiponce .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/shiponce /usr/local/bin/shiponce
USER 65532:65532
ENV SHIPONCE_LOG_FORMAT=json
ENTRYPOINT ["/usr/local/bin/shiponce"]
CMD ["--help"]

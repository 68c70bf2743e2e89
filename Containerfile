# The gateway and the libraries that it needs, with no shell. It runs as the user 65532, and writes no file of its own.
ARG BASE=debian:13-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends binutils ca-certificates
COPY . /source
RUN /source/run build && /source/packaging/make-image-tree /source/build/release/bin/onceguard /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
EXPOSE 8080 8081
ENTRYPOINT ["/usr/bin/onceguard"]
CMD ["serve", "-c", "/etc/onceguard/onceguard.yaml", "--listen", "0.0.0.0:8080"]

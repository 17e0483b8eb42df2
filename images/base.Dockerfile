# The settings that every image inherits. DEBIAN is the official slim image, or one made by mmdebstrap.
ARG DEBIAN=debian:bookworm-slim
FROM ${DEBIAN}
ARG REPOSITORY=keras-matrix
LABEL keras-matrix.image=${REPOSITORY}
ENV PATH=/usr/local/bin:/usr/local/cuda/bin:/usr/bin:/bin \
    LD_LIBRARY_PATH=/usr/local/cuda/lib64 \
    HOME=/tmp \
    LANG=C.UTF-8
USER 65534:65534
CMD ["python"]

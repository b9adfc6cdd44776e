# Both images: ROLE=node is a server or a cell, and ROLE=controller adds PyTorch and the command line.
# The context is the folder that holds `deploy`, which is laid out alike in a checkout and in an installed package.
# Instructions are few, since some storage drivers compare the whole image after each one.
ARG BASE=python:3.13-slim
FROM ${BASE}
# An empty index means pip's own default. EXTRA is the compiler that puts the twin on the card, for the GPU image.
ARG ROLE=node PIP_INDEX_URL TORCH_INDEX EXTRA

# Packages come in the versions that the tests pass with, but a base image's own PyTorch stays if it is new enough.
COPY deploy/constraints.txt deploy/requirements-${ROLE}.txt /
RUN [ "$ROLE" = node ] || pip install --no-index --no-deps "torch>=2.6" >/dev/null 2>&1 \
 || PIP_INDEX_URL=$TORCH_INDEX pip install --no-cache-dir "$(grep -o '^torch==[0-9.]*' /constraints.txt)"

# The official images ship no bytecode, and a read-only container would compile the standard library at every start.
RUN pip install --no-cache-dir --constraint /constraints.txt --requirement /requirements-$ROLE.txt ${EXTRA:+"$EXTRA"} \
 && python -m compileall -q -x 'site-packages|/test/' "$(python -c 'import os; print(os.path.dirname(os.__file__))')"
ENV PYTHONPATH=/app PYTHONSAFEPATH=1 PYTHONUNBUFFERED=1 HOME=/tmp USER=edgeledger \
    EDGELEDGER_PLUGINS=/plugins GRPC_DNS_RESOLVER=native
LABEL edgeledger.image=${ROLE}

# These come last, so that a change to the source installs nothing again.
ARG VERSION NODES
COPY . /app/edgeledger

# A new volume takes its owner and mode from the folder that it covers. When only some of NODES are started, the
# volumes of the others cover nothing but their folders in /testbed, where the `keys` service must still fill them.
RUN install -d -o 10001 -g 10001 /keys /data $(printf '/testbed/%s ' operator $NODES) \
 && install -d -m 1777 /cache \
 && install -d /app/edgeledger-$VERSION.dist-info \
 && printf 'Metadata-Version: 2.1\nName: edgeledger\nVersion: %s\n' "$VERSION" > /app/edgeledger-$VERSION.dist-info/METADATA \
 && python -m compileall -q /app/edgeledger
USER 10001:10001

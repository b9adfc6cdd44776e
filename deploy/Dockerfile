# Both images: ROLE=node is a server or a cell, and ROLE=controller adds PyTorch and the command line.
# The context is the folder that holds `deploy`, which is laid out alike in a checkout and in an installed package.
ARG BASE=python:3.13-slim
FROM ${BASE}
ARG ROLE=node
# Empty means pip's own default.
ARG PIP_INDEX_URL

# Packages come in the versions that the tests pass with, but a base image's own PyTorch stays if it is new enough.
COPY deploy/constraints.txt /constraints.txt
ARG TORCH_INDEX
RUN [ "$ROLE" = node ] || pip install --no-index --no-deps "torch>=2.6" >/dev/null 2>&1 \
 || PIP_INDEX_URL=$TORCH_INDEX pip install --no-cache-dir "$(grep -o '^torch==[0-9.]*' /constraints.txt)"

# The official images ship no bytecode, and a read-only container would compile the standard library at every start.
COPY deploy/requirements-${ROLE}.txt /requirements.txt
RUN pip install --no-cache-dir --constraint /constraints.txt --requirement /requirements.txt \
 && python -m compileall -q -x 'site-packages|/test/' "$(python -c 'import os; print(os.path.dirname(os.__file__))')"

# The GPU image also needs the compiler that puts the twin on the card.
ARG EXTRA
RUN [ -z "$EXTRA" ] || pip install --no-cache-dir --constraint /constraints.txt "$EXTRA"

# A new volume takes its owner and mode from the folder that it covers. When only some of NODES are started, the
# volumes of the others cover nothing but their folders in /testbed, where the `keys` service must still fill them.
ARG VERSION
ARG NODES
RUN install -d -o 10001 -g 10001 /keys /data $(printf '/testbed/%s ' operator $NODES) \
 && install -d -m 1777 /cache \
 && install -d /app/edgeledger-$VERSION.dist-info \
 && printf 'Metadata-Version: 2.1\nName: edgeledger\nVersion: %s\n' "$VERSION" > /app/edgeledger-$VERSION.dist-info/METADATA
ENV PYTHONPATH=/app PYTHONSAFEPATH=1 PYTHONUNBUFFERED=1 HOME=/tmp USER=edgeledger \
    EDGELEDGER_PLUGINS=/plugins GRPC_DNS_RESOLVER=native
LABEL edgeledger.image=${ROLE}

# Last, so that a change to the source rebuilds nothing else.
COPY . /app/edgeledger
RUN python -m compileall -q /app/edgeledger
USER 10001:10001

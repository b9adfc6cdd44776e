# Written by `python -m edgeledger.deploy.generate`: change that, not this. See docs/deployment.md.
services:
  controller:
    image: edgeledger-controller:gpu
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      network: ${EDGELEDGER_BUILD_NETWORK:-default}
      args: {ROLE: controller, BASE: '${EDGELEDGER_TORCH_IMAGE:-python:3.13-slim}', PIP_INDEX_URL: '${EDGELEDGER_PIP_INDEX:-}',
        VERSION: 0.1.0, TORCH_INDEX: '${EDGELEDGER_PIP_INDEX:-}', EXTRA: 'numba-cuda[cu13]>=0.30; sys_platform == ''linux'''}
    deploy:
      resources:
        reservations:
          devices:
          - driver: nvidia
            count: 1
            capabilities: [gpu]
  cli: {image: 'edgeledger-controller:gpu'}

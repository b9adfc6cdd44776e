# Written by `python -m edgeledger.deploy.generate`: change that, not this. See docs/deployment.md.
name: ${EDGELEDGER_TESTBED:-edgeledger}
services:
  edge-1:
    image: edgeledger-node
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - ledger-edge-1:/data
    - keys-edge-1:/keys:ro
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: edge-1}
    command: [python, -m, edgeledger.node.supervisor, edgeledger.node, --keys, /keys, --data, /data, --listen, '0.0.0.0:7000',
      --metrics, '0.0.0.0:9100']
    environment: {OPENBLAS_NUM_THREADS: '1'}
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 9100 /metrics]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    restart: on-failure:3
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ['127.0.0.1:17001:7000', '127.0.0.1:17101:9100']
    pull_policy: never
  edge-2:
    image: edgeledger-node
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - ledger-edge-2:/data
    - keys-edge-2:/keys:ro
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: edge-2}
    command: [python, -m, edgeledger.node.supervisor, edgeledger.node, --keys, /keys, --data, /data, --listen, '0.0.0.0:7000',
      --metrics, '0.0.0.0:9100']
    environment: {OPENBLAS_NUM_THREADS: '1'}
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 9100 /metrics]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    restart: on-failure:3
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ['127.0.0.1:17002:7000', '127.0.0.1:17102:9100']
    pull_policy: never
  edge-3:
    image: edgeledger-node
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - ledger-edge-3:/data
    - keys-edge-3:/keys:ro
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: edge-3}
    command: [python, -m, edgeledger.node.supervisor, edgeledger.node, --keys, /keys, --data, /data, --listen, '0.0.0.0:7000',
      --metrics, '0.0.0.0:9100']
    environment: {OPENBLAS_NUM_THREADS: '1'}
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 9100 /metrics]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    restart: on-failure:3
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ['127.0.0.1:17003:7000', '127.0.0.1:17103:9100']
    pull_policy: never
  edge-4:
    image: edgeledger-node
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - ledger-edge-4:/data
    - keys-edge-4:/keys:ro
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: edge-4}
    command: [python, -m, edgeledger.node.supervisor, edgeledger.node, --keys, /keys, --data, /data, --listen, '0.0.0.0:7000',
      --metrics, '0.0.0.0:9100']
    environment: {OPENBLAS_NUM_THREADS: '1'}
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 9100 /metrics]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    restart: on-failure:3
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ['127.0.0.1:17004:7000', '127.0.0.1:17104:9100']
    pull_policy: never
  edge-5:
    image: edgeledger-node
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - ledger-edge-5:/data
    - keys-edge-5:/keys:ro
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: edge-5}
    command: [python, -m, edgeledger.node.supervisor, edgeledger.node, --keys, /keys, --data, /data, --listen, '0.0.0.0:7000',
      --metrics, '0.0.0.0:9100']
    environment: {OPENBLAS_NUM_THREADS: '1'}
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 9100 /metrics]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    restart: on-failure:3
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ['127.0.0.1:17005:7000', '127.0.0.1:17105:9100']
    pull_policy: never
  cloud:
    image: edgeledger-node
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - ledger-cloud:/data
    - keys-cloud:/keys:ro
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: cloud}
    command: [python, -m, edgeledger.node.supervisor, edgeledger.node, --keys, /keys, --data, /data, --listen, '0.0.0.0:7000',
      --metrics, '0.0.0.0:9100']
    environment: {OPENBLAS_NUM_THREADS: '1'}
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 9100 /metrics]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    restart: on-failure:3
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ['127.0.0.1:17006:7000', '127.0.0.1:17106:9100']
    pull_policy: never
  cell-1:
    image: edgeledger-node
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - ledger-cell-1:/data
    - keys-cell-1:/keys:ro
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: cell-1}
    command: [python, -m, edgeledger.node.supervisor, edgeledger.node, --keys, /keys, --data, /data, --listen, '0.0.0.0:7000',
      --metrics, '0.0.0.0:9100']
    environment: {OPENBLAS_NUM_THREADS: '1'}
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 9100 /metrics]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    restart: on-failure:3
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ['127.0.0.1:17007:7000', '127.0.0.1:17107:9100']
    pull_policy: never
  cell-2:
    image: edgeledger-node
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - ledger-cell-2:/data
    - keys-cell-2:/keys:ro
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: cell-2}
    command: [python, -m, edgeledger.node.supervisor, edgeledger.node, --keys, /keys, --data, /data, --listen, '0.0.0.0:7000',
      --metrics, '0.0.0.0:9100']
    environment: {OPENBLAS_NUM_THREADS: '1'}
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 9100 /metrics]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    restart: on-failure:3
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ['127.0.0.1:17008:7000', '127.0.0.1:17108:9100']
    pull_policy: never
  cell-3:
    image: edgeledger-node
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - ledger-cell-3:/data
    - keys-cell-3:/keys:ro
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: cell-3}
    command: [python, -m, edgeledger.node.supervisor, edgeledger.node, --keys, /keys, --data, /data, --listen, '0.0.0.0:7000',
      --metrics, '0.0.0.0:9100']
    environment: {OPENBLAS_NUM_THREADS: '1'}
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 9100 /metrics]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    restart: on-failure:3
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ['127.0.0.1:17009:7000', '127.0.0.1:17109:9100']
    pull_policy: never
  cell-4:
    image: edgeledger-node
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - ledger-cell-4:/data
    - keys-cell-4:/keys:ro
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: cell-4}
    command: [python, -m, edgeledger.node.supervisor, edgeledger.node, --keys, /keys, --data, /data, --listen, '0.0.0.0:7000',
      --metrics, '0.0.0.0:9100']
    environment: {OPENBLAS_NUM_THREADS: '1'}
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 9100 /metrics]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    restart: on-failure:3
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ['127.0.0.1:17010:7000', '127.0.0.1:17110:9100']
    pull_policy: never
  cell-5:
    image: edgeledger-node
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - ledger-cell-5:/data
    - keys-cell-5:/keys:ro
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: cell-5}
    command: [python, -m, edgeledger.node.supervisor, edgeledger.node, --keys, /keys, --data, /data, --listen, '0.0.0.0:7000',
      --metrics, '0.0.0.0:9100']
    environment: {OPENBLAS_NUM_THREADS: '1'}
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 9100 /metrics]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    restart: on-failure:3
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ['127.0.0.1:17011:7000', '127.0.0.1:17111:9100']
    pull_policy: never
  controller:
    image: edgeledger-controller
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - ledger-controller:/data
    - compiled:/cache
    - keys-controller:/keys:ro
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: controller}
    command: [python, -m, edgeledger.node.supervisor, edgeledger.controller.service, --keys, /keys, --data, /data, --listen,
      '0.0.0.0:7000', --metrics, '0.0.0.0:9100']
    environment: {NUMBA_CACHE_DIR: /cache/numba/edgeledger-controller}
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 9100 /metrics]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    restart: on-failure:3
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ['127.0.0.1:17012:7000', '127.0.0.1:17112:9100']
    pull_policy: never
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      network: ${EDGELEDGER_BUILD_NETWORK:-default}
      args: {ROLE: controller, BASE: '${EDGELEDGER_TORCH_IMAGE:-python:3.13-slim}', PIP_INDEX_URL: '${EDGELEDGER_PIP_INDEX:-}',
        VERSION: 0.1.0, TORCH_INDEX: '${EDGELEDGER_TORCH_INDEX:-https://download.pytorch.org/whl/cpu}', EXTRA: ''}
  prometheus:
    image: ${EDGELEDGER_PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - prometheus:/prometheus
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: prometheus}
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 9090 /-/ready]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    - {source: file-2, target: /etc/prometheus/prometheus.yaml}
    - {source: file-3, target: /etc/prometheus/alerts.yaml}
    restart: on-failure:3
    ports: ['127.0.0.1:${EDGELEDGER_PROMETHEUS_PORT:-9090}:9090']
  grafana:
    image: ${EDGELEDGER_GRAFANA_IMAGE:-grafana/grafana:12.1.1}
    init: true
    read_only: false
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: grafana}
    environment: {GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: 'true', GF_AUTH_BASIC_ENABLED: 'false', GF_AUTH_DISABLE_LOGIN_FORM: 'true',
      GF_AUTH_ANONYMOUS_ENABLED: 'true', GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer, GF_ANALYTICS_REPORTING_ENABLED: 'false', GF_ANALYTICS_CHECK_FOR_UPDATES: 'false',
      GF_PLUGINS_PREINSTALL_DISABLED: 'true', GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json,
      NO_PROXY: prometheus}
    healthcheck:
      test: [CMD-SHELL, tr -d '\r' </healthy.sh | sh -s 3000 /api/health]
      interval: 1s
      timeout: 45s
      retries: 180
    configs:
    - {source: file-1, target: /healthy.sh}
    - {source: file-4, target: /etc/grafana/provisioning/datasources/edgeledger.yaml}
    - {source: file-5, target: /etc/grafana/provisioning/dashboards/edgeledger.yaml}
    - {source: file-6, target: /etc/grafana/dashboards/controller.json}
    - {source: file-7, target: /etc/grafana/dashboards/devices.json}
    - {source: file-8, target: /etc/grafana/dashboards/ledger.json}
    - {source: file-9, target: /etc/grafana/dashboards/network.json}
    - {source: file-10, target: /etc/grafana/dashboards/overview.json}
    - {source: file-11, target: /etc/grafana/dashboards/trust.json}
    restart: on-failure:3
    ports: ['127.0.0.1:${EDGELEDGER_GRAFANA_PORT:-3000}:3000']
    extends: {file: grafana/switch.yaml, service: '${EDGELEDGER_GRAFANA:-on}'}
  keys:
    image: edgeledger-node
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - keys-edge-1:/testbed/edge-1
    - keys-edge-2:/testbed/edge-2
    - keys-edge-3:/testbed/edge-3
    - keys-edge-4:/testbed/edge-4
    - keys-edge-5:/testbed/edge-5
    - keys-cloud:/testbed/cloud
    - keys-cell-1:/testbed/cell-1
    - keys-cell-2:/testbed/cell-2
    - keys-cell-3:/testbed/cell-3
    - keys-cell-4:/testbed/cell-4
    - keys-cell-5:/testbed/cell-5
    - keys-controller:/testbed/controller
    - keys-operator:/testbed/operator
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: keys, edgeledger.plugins: '{}'}
    command: [python, -m, edgeledger.deploy.first_start, /testbed, '7000', edge-1=edge, edge-2=edge, edge-3=edge, edge-4=edge,
      edge-5=edge, cloud=cloud, cell-1=cell, cell-2=cell, cell-3=cell, cell-4=cell, cell-5=cell, controller=controller]
    network_mode: none
    pull_policy: never
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      network: ${EDGELEDGER_BUILD_NETWORK:-default}
      args: {ROLE: node, BASE: '${EDGELEDGER_PYTHON_IMAGE:-python:3.13-slim}', PIP_INDEX_URL: '${EDGELEDGER_PIP_INDEX:-}',
        VERSION: 0.1.0, NODES: edge-1 edge-2 edge-3 edge-4 edge-5 cloud cell-1 cell-2 cell-3 cell-4 cell-5 controller}
  cli:
    image: edgeledger-controller
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: '2'}
    volumes:
    - {type: tmpfs, target: /tmp}
    - keys-operator:/keys:ro
    - cli-cache:/cache
    - {type: bind, source: '${PWD:-..}', target: /work}
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.service: cli}
    profiles: [cli]
    entrypoint: [python, -m, edgeledger.deploy.as_owner]
    user: 0:0
    cap_add: [SETUID, SETGID]
    command: [run, factory, --attach]
    working_dir: /work
    group_add: ['10001']
    environment: {EDGELEDGER_KEYS: /keys, EDGELEDGER_PLUGINS: '', NUMBA_CACHE_DIR: /cache/numba, MPLCONFIGDIR: /cache/matplotlib}
    pull_policy: never
configs:
  file-1:
    file: ./healthy.sh
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  file-2:
    file: ./prometheus/prometheus.yaml
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  file-3:
    file: ./prometheus/alerts.yaml
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  file-4:
    file: ./grafana/datasource.yaml
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  file-5:
    file: ./grafana/provider.yaml
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  file-6:
    file: ./grafana/dashboards/controller.json
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  file-7:
    file: ./grafana/dashboards/devices.json
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  file-8:
    file: ./grafana/dashboards/ledger.json
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  file-9:
    file: ./grafana/dashboards/network.json
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  file-10:
    file: ./grafana/dashboards/overview.json
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  file-11:
    file: ./grafana/dashboards/trust.json
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
volumes:
  ledger-edge-1:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.ledger: edge-1}
  ledger-edge-2:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.ledger: edge-2}
  ledger-edge-3:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.ledger: edge-3}
  ledger-edge-4:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.ledger: edge-4}
  ledger-edge-5:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.ledger: edge-5}
  ledger-cloud:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.ledger: cloud}
  ledger-cell-1:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.ledger: cell-1}
  ledger-cell-2:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.ledger: cell-2}
  ledger-cell-3:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.ledger: cell-3}
  ledger-cell-4:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.ledger: cell-4}
  ledger-cell-5:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.ledger: cell-5}
  ledger-controller:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}', edgeledger.ledger: controller}
  prometheus:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  compiled:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  keys-edge-1:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  keys-edge-2:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  keys-edge-3:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  keys-edge-4:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  keys-edge-5:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  keys-cloud:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  keys-cell-1:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  keys-cell-2:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  keys-cell-3:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  keys-cell-4:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  keys-cell-5:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  keys-controller:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  keys-operator:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
  cli-cache:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}
networks:
  default:
    labels: {edgeledger.testbed: '${COMPOSE_PROJECT_NAME}'}

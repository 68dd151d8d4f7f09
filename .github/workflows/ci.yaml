name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - run: make test
      - name: Every platform in the README resolves
        run: make platforms

  tf-serving:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      COMPOSE_FILE: serving/compose.yaml
      TDAR_MODEL: ${{ github.workspace }}/runs/demo/model
      TDAR_EXPORT: ${{ github.workspace }}/runs/demo/model/1
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - name: Train and export
        run: |
          make setup
          .venv/bin/tdar demo --out runs/demo
      - name: Every signature under TensorFlow 2.20, without this package
        run: |
          # TensorFlow 2.20 has no build for Python 3.14, so this takes the runner's own.
          /usr/bin/python3 -m venv "$RUNNER_TEMP/tf220"
          "$RUNNER_TEMP/tf220/bin/pip" install --quiet tensorflow-cpu==2.20.0
          "$RUNNER_TEMP/tf220/bin/pip" install --quiet --no-deps tensorflow-serving-api==2.20.0
          "$RUNNER_TEMP/tf220/bin/python" export/check.py "$TDAR_EXPORT"
      - name: Start the official image, with batching on
        run: |
          docker compose up --detach
          timeout 120 bash -c 'until curl --silent http://127.0.0.1:8501/v1/models/tdar | grep AVAILABLE; do sleep 1; done'
      - name: Conformance suite
        env:
          TDAR_GRPC: 127.0.0.1:8500
          TDAR_REST: 127.0.0.1:8501
        run: .venv/bin/pytest tests/serving/test_conformance.py
      - name: Prometheus metrics
        run: curl --fail --silent http://127.0.0.1:8501/monitoring/prometheus/metrics | grep request_count
      - name: The server's log
        if: always()
        run: docker compose logs

# The official TF Serving image on an exported model:
#
#   TDAR_MODEL="$PWD/models/shop" docker compose -f serving/compose.yaml up
name: tdar
services:
  serving:
    image: tensorflow/serving:2.20.0
    command:
      - --model_config_file=/config/models.config
      - --model_config_file_poll_wait_seconds=5
      - --enable_batching=true
      - --batching_parameters_file=/config/batching.config
      - --monitoring_config_file=/config/monitoring.config
    # TF Serving listens on every interface and has no authentication, so only this machine gets its ports.
    ports:
      - 127.0.0.1:8500:8500 # gRPC
      - 127.0.0.1:8501:8501 # REST and Prometheus
    volumes:
      - type: bind
        source: ${TDAR_MODEL:?set TDAR_MODEL to the absolute path of the folder that holds the versions}
        target: /models/tdar
        read_only: true
        bind:
          create_host_path: false
      - ./:/config:ro
    restart: unless-stopped

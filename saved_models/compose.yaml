# Serves ./dpg, or ./$DPG_MODEL, under the name "dpg". TF Serving has no authentication, so the
# ports are open to this machine only.
services:
  serving:
    image: tensorflow/serving:${SERVING_TAG:-2.21.0}
    platform: linux/amd64  # the image has no other, so Docker on ARM emulates it
    command:
      - --model_config_file=/config/models.config
      - --enable_batching=true
      - --batching_parameters_file=/config/batching.config
    ports:
      - "127.0.0.1:8500:8500"
      - "127.0.0.1:8501:8501"
    volumes:
      - ./models.config:/config/models.config:ro
      - ./batching.config:/config/batching.config:ro
      - type: bind
        source: ./${DPG_MODEL:-dpg}
        target: /models/dpg
        read_only: true
        bind:
          create_host_path: false  # a mistyped name is an error, not an empty model

# docker compose -f compose.yaml -f compose.cuda.yaml up --build --detach
services:
  node:
    build:
      args:
        TORCH: cu130
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

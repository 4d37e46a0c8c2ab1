# The node, Orthanc and the OHIF viewer, for this computer alone. See docs/deployment.md.
name: shoulder-node

x-confined: &confined
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # The others share its network, so they meet on loopback, and each can restart by itself.
  network:
    <<: *confined
    image: debian:bookworm-slim
    command: [sleep, infinity]
    user: "65534:65534"
    ports:
      - "127.0.0.1:8042:8042" # the viewer, and Orthanc's own pages
      - "127.0.0.1:8080:8080" # the node's console
      - "127.0.0.1:4242:4242" # DICOM, to Orthanc

  node:
    <<: *confined
    network_mode: service:network
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    stop_grace_period: 45s
    volumes:
      - ./compose/settings.toml:/etc/shoulder-node/settings.toml:ro
      - node:/var/lib/shoulder-node

  orthanc:
    <<: *confined
    network_mode: service:network
    build:
      context: compose
      target: orthanc
    # Orthanc does not retry a study that it could not forward.
    depends_on:
      node:
        condition: service_healthy
    environment:
      ORTHANC_PASSWORD: ${ORTHANC_PASSWORD:?choose a password for the viewer and put it in deploy/.env}
    volumes:
      - orthanc:/var/lib/orthanc

  viewer:
    <<: *confined
    network_mode: service:network
    build:
      context: compose
      target: viewer

volumes:
  node:
  orthanc:

# The node, Orthanc and the OHIF viewer, for this computer alone. See docs/deployment.md.
name: shoulder-node

x-confined: &confined
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node-image: &node-image
  build:
    context: ..
    dockerfile: deploy/Dockerfile

x-password: &password
  ORTHANC_PASSWORD: ${ORTHANC_PASSWORD:?choose a password for the viewer and put it in deploy/.env}

# No service needs another in order to start, because Docker starts them in any order after a reboot.
services:
  node:
    <<: [*confined, *node-image]
    entrypoint: [sh, /opt/start-node]
    stop_grace_period: 45s
    networks:
      default: {ipv4_address: 172.30.86.2}
    ports:
      - "127.0.0.1:8080:8080" # the console
    volumes:
      - ./compose/settings.toml:/etc/shoulder-node/settings.toml:ro
      - ./compose/start-node:/opt/start-node:ro
      - node:/var/lib/shoulder-node

  orthanc:
    <<: *confined
    build:
      context: compose
      target: orthanc
    environment: *password
    networks:
      default: {ipv4_address: 172.30.86.3}
    ports:
      - "127.0.0.1:4242:4242" # DICOM
    volumes:
      - orthanc:/var/lib/orthanc

  viewer:
    <<: *confined
    build:
      context: compose
      target: viewer
    networks:
      default: {ipv4_address: 172.30.86.4}
    ports:
      - "127.0.0.1:8042:8042" # the viewer, and Orthanc's own pages

  forwarder:
    <<: [*confined, *node-image]
    entrypoint: [python, /opt/forward.py]
    healthcheck: {disable: true}
    environment: *password
    networks:
      default: {ipv4_address: 172.30.86.5}
    volumes:
      - ./compose/forward.py:/opt/forward.py:ro
      - forwarder:/var/lib/shoulder-node

# The addresses are fixed because Orthanc knows who may query it by address, not by name.
networks:
  default:
    ipam:
      config:
        - subnet: 172.30.86.0/29

volumes:
  node:
  orthanc:
  forwarder:

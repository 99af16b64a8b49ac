# A gateway with TLS, on PostgreSQL. See docs/reference/gateway.md#deployment.
name: memhost

services:
  gateway:
    build: .
    command:
      - serve
      - --bind=0.0.0.0:8420
      - --certfile=/run/secrets/certificate
      - --keyfile=/run/secrets/key
    environment:
      MEMHOST_DATABASE_URL: postgresql://memhost@database:5432/memhost
      # Outside the URL, a password needs no escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in .env}
    secrets: [certificate, key]
    ports: ["8420:8420"]
    volumes: ["gateway:/var/lib/memhost"]
    healthcheck:
      # The certificate does not name 127.0.0.1, so it is not verified.
      test:
        - CMD
        - python3
        - -c
        - |
          import http.client, ssl
          gateway = http.client.HTTPSConnection("127.0.0.1", 8420, context=ssl._create_unverified_context())
          gateway.request("GET", "/readyz")
          exit(gateway.getresponse().status != 200)
    depends_on:
      database: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 30s

  database:
    image: postgres:18
    environment:
      POSTGRES_USER: memhost
      POSTGRES_DB: memhost
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in .env}
    volumes: ["database:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, because the server that sets up a new database listens only on a socket file.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=memhost]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

secrets:
  certificate: {file: tls/cert.pem}
  key: {file: tls/key.pem}

volumes:
  gateway:
  database:

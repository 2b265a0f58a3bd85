# PostgreSQL, a server and two workers on one machine, running the agents in ./agents. See docs/kubernetes.md.
name: perdure

x-perdure: &perdure
  image: perdure-agents
  pull_policy: never
  # Provider keys, and whatever else your agents read.
  env_file: [{ path: .env, required: false }]
  environment: &environment
    PERDURE_FIRST_KEY: "" # keeps the one in .env from the agents
    PERDURE_DB: postgres://perdure@postgres/perdure
    # Apart from the URL, so that any character will do.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in deploy/.env}
    HOME: /tmp
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-long-running: &long-running
  <<: *perdure
  restart: unless-stopped
  depends_on:
    first-key: { condition: service_completed_successfully }
  # The longest --grace-seconds, a lease in which to hand sessions back, and time to exit.
  stop_grace_period: 80s
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:7700/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s
    start_period: 30s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment: { POSTGRES_USER: perdure, POSTGRES_PASSWORD: *password }
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the image first runs a temporary server on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=perdure]
      interval: 2s
      retries: 30

  # Only built, never run.
  base:
    build: { context: .., dockerfile: deploy/Dockerfile }
    scale: 0

  migrate:
    <<: *perdure
    build:
      context: agents
      additional_contexts: { perdure: "service:base" }
    command: [migrate]
    depends_on:
      postgres: { condition: service_healthy }

  # A server that listens beyond loopback does not start without a key.
  first-key:
    <<: *perdure
    environment:
      <<: *environment
      PERDURE_FIRST_KEY: ${PERDURE_FIRST_KEY:?set PERDURE_FIRST_KEY in deploy/.env}
    command: [keys, create, --role=admin, --name=first, --from-env=PERDURE_FIRST_KEY]
    depends_on:
      migrate: { condition: service_completed_successfully }

  server:
    <<: *long-running
    command: [serve, agents/index.ts, --no-worker, --host=0.0.0.0, --port=7700, --grace-seconds=10]
    ports: ["127.0.0.1:7700:7700"]

  worker:
    <<: *long-running
    command: [worker, agents/index.ts, --host=127.0.0.1, --port=7700, --grace-seconds=60]
    scale: 2

volumes:
  postgres:

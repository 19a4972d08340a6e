# An agent and its database. They reach each other by name. The agent also reaches what agent.policy
# allows, and the database nothing. Set up once, as root:
#
#     outgate oci --install docker runc && systemctl reload docker
#
# Then run `docker compose up` here, and `sudo outgate log show --since 10m` to see what was tried.
services:
  agent:
    image: ${AGENT_IMAGE:-docker.io/library/postgres:17}
    runtime: outgate
    # Only outgate can start a service that has this, so it never runs with no fence.
    tmpfs: [/proc/outgate]
    # Put your agent here.
    command: [psql, --host=db, --username=postgres, --command=select 'the agent reached its database']
    environment:
      PGPASSWORD: example
    volumes:
      - ./agent.policy:/run/outgate/policy:ro
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    depends_on:
      db:
        condition: service_healthy

  db:
    image: ${DB_IMAGE:-docker.io/library/postgres:17}
    runtime: outgate
    tmpfs: [/proc/outgate]
    environment:
      POSTGRES_PASSWORD: example
    healthcheck:
      test: [CMD, pg_isready, --host=db]
      interval: 2s
      retries: 60

networks:
  default:
    # A service that lacks `runtime: outgate` then has no route out either, and `ports:` is left to
    # outgate.
    internal: true

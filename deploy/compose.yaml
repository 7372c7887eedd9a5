# A scheduler, two workers and an S3 store, on a network that nothing outside can reach or be reached from.
#
#   export S3_SECRET=$(openssl rand -hex 16) OWNER=$(id -u):$(id -g) DATA=/folder/with/a/catalog
#   docker compose --file deploy/compose.yaml run --rm --build driver
#   docker compose --file deploy/compose.yaml down
#
# The results are in $DATA/out. `down --volumes` also deletes the store.
name: supervox

x-supervox: &supervox
  image: supervox
  pull_policy: never
  user: ${OWNER:?Set OWNER to the uid and gid that own DATA}
  read_only: true
  tmpfs: [/tmp]
  volumes: ["${DATA:?Set DATA to the folder that holds the catalog}:/data", "keys:/keys:ro"]
  depends_on: &after-keys
    keys: { condition: service_completed_successfully }
  environment:
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_ACCESS_KEY_ID: supervox
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?Set S3_SECRET to a password for the store}
    AWS_DEFAULT_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /keys/tls.pem
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /keys/tls.pem
    DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /keys/tls.pem
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /keys/tls.pem

services:
  keys:
    image: supervox
    build: { context: .., dockerfile: deploy/Dockerfile }
    user: root
    volumes: ["keys:/keys"]
    command:
      - sh
      - -c
      - >-
        umask 077 && test -s /keys/tls.pem ||
        openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=supervox -keyout /keys/tls.pem -out /keys/tls.pem
        && chown ${OWNER} /keys/tls.pem

  s3:
    image: chrislusf/seaweedfs:4.18
    command: server -dir=/data -ip=s3 -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0 -s3
    environment:
      AWS_ACCESS_KEY_ID: supervox
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET}
    volumes: ["store:/data"]
    healthcheck:
      test: ["CMD", "wget", "-q", "-O", "/dev/null", "http://s3:8333/healthz"]
      interval: 2s
      retries: 30

  bucket:
    <<: *supervox
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('supervox', exist_ok=True)"]
    depends_on:
      <<: *after-keys
      s3: { condition: service_healthy }

  scheduler:
    <<: *supervox
    command: dask scheduler --protocol tls --host scheduler --no-dashboard --dashboard-address 127.0.0.1:0

  worker:
    <<: *supervox
    command: dask worker tls://scheduler:8786 --nthreads 1 --memory-limit 2GiB --no-dashboard --dashboard-address 127.0.0.1:0
    deploy: { replicas: 2 }

  driver:
    <<: *supervox
    profiles: [driver]
    command: supervox run i3a-2008 /data --store s3://supervox/store --out /data/out --cluster tls://scheduler:8786
    depends_on:
      bucket: { condition: service_completed_successfully }
      scheduler: { condition: service_started }
      worker: { condition: service_started }

networks:
  default: { internal: true }

volumes:
  keys:
  store:

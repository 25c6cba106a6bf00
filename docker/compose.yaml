# Redis, an S3 server, a trainer and its workers. See docs/containers.md.
name: coach

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  args:
    EXTRAS: ${COACH_EXTRAS:-}

x-redis: &redis
  COACH_REDIS_URL: redis://:${REDIS_PASSWORD:?choose a password}@redis:6379/0

# Not read from AWS_*, so that a shell's real cloud keys stay out of these containers.
x-s3: &s3
  AWS_ACCESS_KEY_ID: coach
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?choose a key}
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

services:
  redis:
    image: redis:8
    user: redis
    environment:
      REDIS_PASSWORD: ${REDIS_PASSWORD:?choose a password}
    # The password goes in on standard input, where no process list shows it.
    entrypoint:
      - sh
      - -c
      - |
        case "$$REDIS_PASSWORD" in ""|*[!A-Za-z0-9._~-]*)
          echo "REDIS_PASSWORD goes into a URL: use letters, digits and ._~- only." >&2; exit 2
        esac
        exec redis-server - --port 6379 --save "" <<EOF
        requirepass $$REDIS_PASSWORD
        EOF
    restart: on-failure:5

  s3:
    image: chrislusf/seaweedfs:4.18
    environment: *s3
    # Only the S3 gateway asks for keys, so the other parts listen on loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=100
    volumes:
      - checkpoints:/data
    restart: on-failure:5

  # Ends once the bucket exists and takes a write.
  bucket:
    build: {<<: *build, target: worker}
    environment: *s3
    entrypoint:
      - python
      - -c
      - |
        import sys, time, boto3
        s3, deadline = boto3.client("s3"), time.monotonic() + 120
        while True:
            try:
                if not any(b["Name"] == "coach" for b in s3.list_buckets()["Buckets"]):
                    s3.create_bucket(Bucket="coach")
                s3.put_object(Bucket="coach", Key=".ready", Body=bytes(4096))
                break
            except Exception as error:
                if time.monotonic() > deadline:
                    sys.exit(f"The S3 server is not ready: {error}")
                time.sleep(1)
    depends_on: [s3]

  trainer:
    build: {<<: *build, target: full}
    environment:
      <<: [*redis, *s3]
    command:
      - trainer
      - --preset=${COACH_PRESET:-FourRooms_HAC}
      - --custom-parameter=${COACH_PARAMETERS:-}
      - --experiment-name=${COACH_RUN:-demo}
      - --store=s3://coach/${COACH_RUN:-demo}
      - --num-workers=${COACH_WORKERS:-2}
    volumes:
      - experiments:/home/coach/experiments
    depends_on:
      redis: {condition: service_started}
      bucket: {condition: service_completed_successfully}
    init: true
    stop_grace_period: 60s
    restart: on-failure:3

  # Without --worker-id, each replica takes a free slot.
  worker:
    build: {<<: *build, target: worker}
    environment: *redis
    command:
      - rollout-worker
      - --preset=${COACH_PRESET:-FourRooms_HAC}
      - --experiment-name=${COACH_RUN:-demo}
    deploy:
      replicas: ${COACH_WORKERS:-2}
    depends_on: [redis]
    init: true
    restart: on-failure:3

volumes:
  checkpoints:
  experiments:

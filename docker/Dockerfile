# docker build -f docker/Dockerfile --target full|worker [--build-arg EXTRAS=mujoco,atari] .

ARG BASE=python:3.11-slim
FROM $BASE AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
ENV PYTHONUNBUFFERED=1
# Made here, so that a volume mounted on it starts out as the user's.
RUN useradd --create-home --uid 10001 coach && install -d -o coach /home/coach/experiments
WORKDIR /opt/coach
ENTRYPOINT ["coach"]

FROM base AS build
COPY . .
RUN pip wheel --no-deps --wheel-dir dist .
ARG EXTRAS=""
RUN python docker/requirements.py dist "$EXTRAS"

# Both images share this layer, and a change to the source does not rebuild it.
FROM base AS libraries
COPY constraints.txt ./
COPY --from=build /opt/coach/dist/worker.txt dist/
RUN pip install -c constraints.txt -r dist/worker.txt

FROM libraries AS worker
COPY --from=build /opt/coach/dist/*.whl dist/
RUN pip install --no-deps dist/*.whl
# A number, because Kubernetes cannot tell from a name that it is not root.
USER 10001
WORKDIR /home/coach
CMD ["rollout-worker"]

FROM libraries AS full
COPY --from=build /opt/coach/dist/full.txt dist/
RUN pip install -c constraints.txt -r dist/full.txt
COPY --from=build /opt/coach/dist/*.whl dist/
RUN pip install --no-deps dist/*.whl && pip check
USER 10001
WORKDIR /home/coach
CMD ["--help"]

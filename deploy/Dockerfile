# One image for driver, scheduler and workers. From the repository's root:
#   docker build --file deploy/Dockerfile --tag supervox .
FROM python:3.12-slim
COPY pyproject.toml README.md /source/
COPY platform /source/platform
RUN pip install --no-cache-dir "/source[s3,gcs]" && rm -r /source
USER 1000
ENV HOME=/tmp
WORKDIR /data
CMD ["supervox", "--help"]

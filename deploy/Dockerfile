# From the repository's root: docker build -f deploy/Dockerfile -t agent-reach .
FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=charts,documents,grpc,ldap,mcp,mysql,otel,postgres,s3,scim
WORKDIR /src
COPY . .
RUN python -m venv /opt/reach && /opt/reach/bin/pip install --no-cache-dir -c constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim-bookworm
# The font is for Chinese in charts.
RUN apt-get update && apt-get install -y --no-install-recommends fonts-wqy-microhei && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/reach --shell /usr/sbin/nologin reach
COPY --from=build /opt/reach /opt/reach
ENV PATH=/opt/reach/bin:$PATH MPLCONFIGDIR=/tmp/matplotlib
USER 10001:10001
# Mount the folder of reach.yaml here. Every `reach` command then finds it.
WORKDIR /etc/reach
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["reach"]
CMD ["serve"]

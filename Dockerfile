# A memhost gateway. See docs/reference/gateway.md#deployment.
FROM python:3.11-slim

WORKDIR /opt/memhost
COPY pyproject.toml constraints.txt README.md ./
COPY src src
RUN python3 -m venv venv \
    && venv/bin/pip install --no-cache-dir --constraint constraints.txt '.[mcp,postgres]' \
    && install -d -m 700 -o 65534 -g 65534 /var/lib/memhost

# This is `nobody`. Kubernetes needs a number to tell that it is not root.
USER 65534:65534
ENV PATH=/opt/memhost/venv/bin:$PATH MEMHOST_DATA=/var/lib/memhost
VOLUME /var/lib/memhost
EXPOSE 8420

# Unlike urllib, http.client ignores a proxy that the container is given.
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python3", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8420); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["memhost"]
CMD ["serve", "--bind", "0.0.0.0:8420"]

# Perdure without any agent: the base of your own image. From the repository's root:
#   docker build --file deploy/Dockerfile --tag perdure .
ARG NODE_IMAGE=node:24-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN mkdir /package && npm pack --pack-destination /package

# To use a tarball that you already have: --build-context package=FOLDER
FROM scratch AS package
COPY --from=build /package/ /

FROM ${NODE_IMAGE}
WORKDIR /app
# The tarball stays, because a later `npm install` in this folder looks for it.
COPY --from=package /perdure-*.tgz /opt/perdure.tgz
RUN echo '{ "private": true, "type": "module" }' > package.json \
  && npm install --ignore-scripts --no-audit --no-fund --cache /tmp/npm /opt/perdure.tgz \
  && rm -rf /tmp/npm \
  && mkdir /data && chown 1000:1000 /data

ENV NODE_ENV=production PATH=/app/node_modules/.bin:$PATH PERDURE_DB=/data/perdure.db
# The base image's `node` user, by number so that Kubernetes can tell that it is not root. It cannot change /app.
USER 1000:1000
EXPOSE 7700
ENTRYPOINT ["perdure"]
CMD ["--help"]

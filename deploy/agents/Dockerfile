# Your image: Perdure's, and your agents. Copy this folder and replace index.ts.
ARG PERDURE_IMAGE=perdure
FROM ${PERDURE_IMAGE}

# Packages that your agents import go beside Perdure:
#   USER root
#   RUN npm install --ignore-scripts stripe@19
#   USER 1000:1000

COPY . agents/
CMD ["serve", "agents/index.ts", "--host", "0.0.0.0"]

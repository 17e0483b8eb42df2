# Adds one locked layer (a Python, a TensorFlow or a Keras) to the image below it.
# `keras-matrix build` installs the layer from images/locks/ and sends it as the context's layer/ folder.
# Keep this valid for the classic builder: the docker SDK has no BuildKit.
ARG PARENT=keras-matrix:base
FROM ${PARENT}
COPY layer/ /usr/local/

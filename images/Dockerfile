# Adds a locked Keras to the image of its stack, which is the base with a locked Python and TensorFlow.
# `keras-matrix build` installs each from images/locks/, and sends this one as the context's keras/ folder.
# Keep this valid for the classic builder: the docker SDK has no BuildKit.
ARG STACK=keras-matrix:stack
FROM ${STACK}
COPY keras/ /usr/local/

"""Find the Keras releases at which a model's verdict changes, over one TensorFlow."""

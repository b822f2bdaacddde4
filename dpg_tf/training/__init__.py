"""Training: recipes, losses and the one tf.distribute loop. `pipeline.train` is the way in."""

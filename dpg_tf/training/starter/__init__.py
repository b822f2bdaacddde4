"""The default model, trained on rendered faces alone. `pipeline.train_starter` is the way in."""

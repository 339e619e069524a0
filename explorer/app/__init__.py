"""The terminal app. It draws plain data from `model.views`, and leaves isl to `explorer.worker`."""

"""From generated loops to C: the preview, the run-time tests and the exported file."""

import signal

# A shell starts background jobs with Ctrl-C ignored, and the tests of interrupting would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)

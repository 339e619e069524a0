"""The built-in steps as typed methods. They exist only for type checkers, in typed_steps.pyi.

At run time `methods.add_method` puts every step on `Session` itself.
"""

TypedSteps = object

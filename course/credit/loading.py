"""Load a method from a file of the user's, named as in `my_method.py:MyMethod`."""

import inspect
from collections.abc import Mapping
from typing import Any

from course.credit.method import Method
from course.errors import with_options
from course.plumbing.user_files import load_class


def load_method_class(name: str) -> type[Method]:
    return load_class(name, "method", Method, "credit method (a subclass of course.credit.Method)")


def construct(kind: type[Method], options: Mapping[str, Any]) -> Method:
    """Name a wrong option, even if a user's constructor does not hand the rest to `Method`."""
    return with_options(f"the method {kind.__name__}", kind, options)


def is_method(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Method) and not inspect.isabstract(value)

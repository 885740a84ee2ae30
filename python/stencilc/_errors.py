"""The statuses of stencil.h as exceptions."""


class StencilError(Exception):
    """Its text is the whole diagnostic."""

    status: int  # what the command would exit with


class WrongResultError(StencilError):
    """An `expect` failed, or the run went non-finite."""

    status = 1


class BadInputError(StencilError, ValueError):
    """A bad spec, file or argument."""

    status = 2


class SystemFailureError(StencilError):
    """No such device, out of memory, or a full disk."""

    status = 3


class StencilWarning(UserWarning):
    """A doubt about a spec or an input file."""


def error_for(status: int, message: str) -> StencilError:
    kinds = (WrongResultError, BadInputError, SystemFailureError)
    return next((kind for kind in kinds if kind.status == status), StencilError)(message)

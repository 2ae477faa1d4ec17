"""The subset of `contextlib.ExitStack` that commands use, since `contextlib` is slow to import."""

lazy from contextlib import AbstractContextManager
lazy from typing import Any, Self


class ExitStack:
    """Exits its contexts in reverse order. Each receives the latest exception, and none may suppress it."""

    def __init__(self) -> None:
        self._contexts: list[AbstractContextManager[Any]] = []

    def enter_context[T](self, context: AbstractContextManager[T, None]) -> T:
        value = context.__enter__()
        self._contexts.append(context)
        return value

    def close(self) -> None:
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, _: object
    ) -> None:
        while self._contexts:
            try:
                self._contexts.pop().__exit__(error_type, error, None)
            except BaseException as exit_error:
                self.__exit__(type(exit_error), exit_error, None)
                raise

"""Why a file gave no trace."""


class TraceError(Exception):
    """A file that cannot be read, with the line at fault where there is one."""

    def __init__(self, file: str, reason: str, line: int | None = None) -> None:
        super().__init__(file, reason, line)
        self.file = file
        self.reason = reason
        self.line = line

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}" if self.line else f"{self.file}: {self.reason}"


class NotATrace(TraceError):
    """A file in none of the known formats. In a folder it is passed over, unless it may be a run."""

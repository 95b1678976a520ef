"""The largest input that is read. The largest real log known is about 500 kB."""

MAX_FILE_BYTES = 256 * 2**20  # after decompression; for a zip archive, all that it holds
MAX_LINE_BYTES = 8 * 2**20
MAX_LINES = 2_000_000
MAX_NESTING = 64
MAX_ARCHIVED_FILES = 10_000
MAX_ARCHIVE_DEPTH = 3

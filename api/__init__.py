"""The work behind each command and public function."""

"""Lets mypy, import-linter and protoc see the source folders under their installed names."""

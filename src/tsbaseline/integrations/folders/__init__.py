"""Watched folders. Only names and `stat` are looked at: no file is opened, moved or changed."""

"""The verbs of `Project`, for the command line and Python callers of a running service."""

from fastapi import APIRouter

router = APIRouter()

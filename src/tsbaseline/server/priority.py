"""Which tasks a scheduler should run first."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import BaseModel, Field

from tsbaseline.server.parameters import Running, reading_routes
from tsbaseline.store.sqltext import literal
from tsbaseline.store.tables import TASK_PRIORITY

router = reading_routes("Baselines")


class TaskPriority(BaseModel):
    task: str
    priority: int = Field(description="The highest among the baselines that wait for the task")
    slack_s: float | None = Field(description="The least among them; null when all have finished")
    baseline: str = Field(description="The one that gives the priority")
    weight: int = Field(description="Orders by priority and then by urgency; fits 32 bits")


@router.get("/task-priority", response_model=list[TaskPriority])
def list_task_priorities(
    service: Running, task: Annotated[list[str] | None, Query(description="Only this task; repeatable")] = None
) -> Response:
    """Every task that an enabled baseline waits for, the most urgent first."""
    where = f"task IN ({', '.join(map(literal, task))})" if task else "true"
    with service.reading() as store:
        rows = store.scan(TASK_PRIORITY.name, columns=list(TaskPriority.model_fields))
        found = store.frame(f"FROM {rows} WHERE {where} ORDER BY weight DESC, task")
    return Response(found.write_json(), media_type="application/json")
